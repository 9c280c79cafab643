"""An audit's course: run the function, find the convention that it follows or the fault that it has, and probe it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from covsim import methods
from covsim.api.execution import execute
from covsim.bootstrap.completing import REVERSED
from covsim.bootstrap.loop import Sharing
from covsim.errors import InputError, unknown
from covsim.study.cell import simulation_notes
from covsim.validate.audit import accepting, causes
from covsim.validate.audit.batches import Batch, batches_of
from covsim.validate.audit.comparison import Allowance, Comparison, mean_and_error
from covsim.validate.audit.conventions import conventions, with_each_tie_rule
from covsim.validate.audit.describing import findings_of, rule_note, table_of
from covsim.validate.audit.findings import Audit, Finding
from covsim.validate.audit.misses import misses
from covsim.validate.audit.nominal import nominal_findings
from covsim.validate.audit.probes import Probes
from covsim.validate.audit.references import Reference, Runs
from covsim.validate.audit.refusals import refusals
from covsim.validate.audit.setup import Setup
from covsim.validate.audit.suspects import with_a_number

RUNS = 4  # of the reference; two where the statistic is the user's, and so costs more
GUESSED_B = (99, 2999)  # the range of the reference's, for a function that keeps its own to itself


class Examination:
    """Of the function in `setup`. `skip` names checks, and `accept` faults."""

    def __init__(self, setup: Setup, sharing: Sharing, skip: list[str], accept: list[str]) -> None:
        self.setup = setup
        self.skip = skip
        self.accept = accept
        result = execute(setup.study, stop_if_broken=False)
        batches = batches_of(result, setup.reference_study, is_own_battery=not setup.grid.population)
        if not isinstance(setup.written, methods.Function) and not any(
            name in batches[0].pieces[0] for name in setup.quantities
        ):
            raise InputError("An audit is for intervals, standard errors and p-values, and this method gives none.")
        self.battery = [batch for batch in batches if batch.check not in skip or batch.check == "limits"]
        self.runs = Runs(setup.scheme, setup.grid.axes.B[0], 2 if setup.statistic.is_user_code else RUNS, sharing)
        self.allowance = Allowance(is_random=True)
        self.probes = Probes(setup, self.battery[0], self._with_covsims)
        self.batches = self.battery
        self.fitted: Reference | None = None

    def _compared(self, reference: Reference, batch: Batch) -> Comparison:
        return Comparison(batch, reference, self.runs, self.setup.quantities, self.allowance)

    def _with_covsims(self, batch: Batch) -> Comparison:
        return self._compared(Reference(self.setup.like), batch)

    def _against(self, reference: Reference) -> list[Comparison]:
        return [self._compared(reference, batch) for batch in self.batches]

    def _learn_how_it_draws(self) -> None:
        """From its noise on one sample. Where it has none though the reference has, it may keep a seed of its own."""
        subject, probes = self.setup.study.cells[0].method, self.probes
        if subject.uses_replicates and not self.setup.takes("rng"):
            self.allowance = Allowance(is_random=True, shares_resamples=True)
            return
        is_stuck = self.setup.like.is_random and not probes.noise
        if is_stuck and probes.ignores_order and not subject.is_random:
            is_stuck = False  # it is a formula
        drift = 0 if not is_stuck else 3 if probes.ignores_order else 1
        self.allowance = Allowance(bool(probes.noise) or is_stuck, drift=drift)
        if self.setup.like.uses_B and not subject.uses_B:
            theirs = float(np.sqrt(np.mean(probes.own.noise**2)))
            yours = probes.noise or np.sqrt(
                max(mean_and_error(probes.own.gap.ravel() ** 2)[0] - theirs**2 / self.runs.count, 0)
            )
            guess = self.runs.B * (theirs / yours) ** 2 / 1.5 if yours and self.allowance.is_random else np.inf
            self.runs = Runs(self.setup.scheme, int(np.clip(guess, *GUESSED_B)), self.runs.count, self.runs.sharing)
            self.allowance = self.allowance._replace(scatter=1.3, knows_B=False)
            probes.own = self._with_covsims(probes.base)

    def _with_accepted(self, right: Reference) -> Reference:
        """With the known causes that `accept` names."""
        for name in (name for name in self.accept if not accepting.parts_of(name)):
            known = {one.name: one for one in causes.known_faults(self.setup, right, self.probes.own)}
            accepted = known.get(name) or with_a_number(right, name)
            if accepted is None:
                raise unknown("fault in accept:", name, known, "An audit that fails gives the name to accept.")
            words = "; ".join(filter(None, [right.words, f"accepted as {name}: {accepted.words}"]))
            right = replace(accepted, words=words, name="")
        return right

    def _first_that_fits(self, references: Sequence[Reference]) -> list[Comparison] | None:
        each = (self._against(variant) for one in references for variant in with_each_tie_rule(one))
        return next((comparisons for comparisons in each if causes.fits(comparisons)), None)

    def _against_reference(self) -> tuple[list[Comparison], list[Finding]]:
        self._learn_how_it_draws()
        self.batches = [*self.battery, *self.probes.changed(self.skip)]
        plain = conventions(self.setup)
        own = [self._with_accepted(plain[0])]
        own += [accepted for one in plain[1:] if (accepted := self._if_it_applies(one))]
        findings = []
        comparisons = self._first_that_fits(own)
        if not comparisons and own[0] != plain[0] and (comparisons := self._first_that_fits(plain)):
            findings.append(Finding("convention", False, "it is right as it is, so what accept= names is gone"))
        if comparisons:
            words = comparisons[0].reference.words
            findings += [Finding("convention", False, words)] if words else []
            findings += rule_note(comparisons[: len(self.battery)])
            findings += [] if comparisons[0].reference.changes else self.probes.lost_digits(self.batches)
        else:
            self.fitted = causes.fitted_fault(self.setup, own, self._against)
            nearest = min((self._against(one) for one in with_each_tie_rule(own[0])), key=causes.distance)
            comparisons, cells = nearest, sum(len(batch.levels) * len(batch.cells[0].terms) for batch in self.batches)
            findings += findings_of(self.setup, list(misses(comparisons)), cells)
            if self.fitted:
                findings = [replace(fault, name=self.fitted.name, cause=self.fitted.words) for fault in findings]
        findings += map(self._with_cause_of_reversal, refusals(self.setup, comparisons))
        reference = self.fitted or comparisons[0].reference
        if "degenerate data" not in self.skip and not any(finding.fails for finding in findings):
            findings += self.probes.constant(lambda batch: self._compared(reference, batch))
        findings += [] if "missing value" in self.skip else self.probes.missing_value()
        return comparisons, findings

    def _with_cause_of_reversal(self, finding: Finding) -> Finding:
        if finding.fails and finding.text.endswith(REVERSED) and causes.fits([self._with_covsims(self.probes.turned)]):
            return replace(finding, cause="its limits come the wrong way round, the upper limit first")
        return finding

    def _if_it_applies(self, convention: Reference) -> Reference | None:
        try:
            return self._with_accepted(convention)
        except InputError:
            return None

    def verdict(self, at_least: bool) -> Audit:
        """Without its command and versions."""
        setup, probes = self.setup, self.probes
        comparisons: list[Comparison] = []
        if setup.has_reference:
            comparisons, findings = self._against_reference()
            against, first = f"covsim's {setup.like_name}", "its outcomes, sample by sample"
        else:
            findings = [*nominal_findings(setup, self.battery, at_least)]
            findings += [] if "row order" in self.skip else probes.row_order()
            against, first = "its nominal level", "size" if setup.quantities == ["p"] else "coverage"
        findings += [] if "repeatability" in self.skip else probes.repeatability()
        if "nesting" not in self.skip and not any(finding.fails for finding in findings):
            findings += probes.nesting()
        findings = [accepting.named(one) if one.fails else one for one in findings if one.check not in self.skip]
        findings = sorted(
            accepting.with_accepted(findings, self.accept), key=lambda one: (not one.fails, one.check != "failures")
        )
        findings += [Finding("convention", False, note) for note in setup.notes]
        findings += [Finding("truth", False, note) for note in simulation_notes(setup.study.cells)]
        checked = [f"{first} ({setup.scope})", *probes.checked, *(f"not {check}" for check in self.skip)]
        table = table_of(setup, self.battery, comparisons)
        accepted = [name for name in self.accept if any(f"accepted as {name}:" in one.text for one in findings)]
        against += f" for {setup.statistic_name}"
        return Audit(setup.name, against, findings, checked, table, fitted=self.fitted, accepted=accepted)
