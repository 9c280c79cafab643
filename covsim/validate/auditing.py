"""`covsim.audit`: is this function the interval that it claims to be?"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

from covsim import methods
from covsim.api.execution import execute
from covsim.api.result import Result
from covsim.contracts import Component, Method, Statistic
from covsim.errors import InputError
from covsim.report.blocks import Table
from covsim.results.folder import claim
from covsim.runner.engines import one_blas_thread
from covsim.study.components import Family
from covsim.study.config import Config, Grid, changes_of, refuse, take, with_changes
from covsim.study.grid import build
from covsim.study.plan import Job
from covsim.study.settings import Checked
from covsim.study.truth import Truths
from covsim.validate import battery, references
from covsim.validate.cells import Cell, Comparison, beyond, cells_of, critical, mean_and_error
from covsim.validate.nominal import nominal_findings
from covsim.validate.probes import SAMPLES, SLACK, Probes
from covsim.validate.subject import REFERENCE, SUBJECT, entry_of
from covsim.validate.verdict import Audit, Finding, sized

EXACT_SLACK = 0.004  # standard errors: 1.96 may stand for the normal quantile
STATED = re.compile(r"raised (ValueError|RuntimeError|\w*Degenerate\w*)")
PATTERNS = {
    frozenset(
        {battery.TINY, "scale"}
    ): "it depends on the data's units, as rounded limits or an absolute tolerance would",
    frozenset({battery.OFFSET, "shift"}): "it depends on where the data lie, as clipped limits or lost digits would",
    frozenset(
        {battery.TIED, "degenerate data", "missing value"}
    ): "it mishandles ties or undefined values, as a NaN turned into a replicate would",
    frozenset({"repeatability"}): "it makes a generator of its own instead of using `rng`",
}


class _Options(Checked):
    like: Any = None
    at_least: bool = False
    out: str | None = None


def audit(function: Any, /, *, overrides: Iterable[str] = (), **keys: Any) -> Audit:
    """Compare `function` with covsim's method `like`, or without `like`, with the nominal level.

    Keywords are a study's: `statistic`, and `population`, `n`, `level`, `B` or `experiments` to replace the battery's.
    """
    options, changes = take(changes_of(overrides, keys), _Options)
    refuse(changes, ("method", "scenarios", "precision", "exact", "resume", "null_value"), "audit")
    with (
        claim(Path(options.out), "audit") if options.out else nullcontext(),
        np.errstate(all="ignore"),
        one_blas_thread(),
    ):
        verdict = _Auditor(function, options, changes).audit()
        if options.out:
            verdict.write(Path(options.out))
    return verdict


def _only(group: str, name: str, entry: Any) -> Any:
    choices = list(Family(group, name, entry))
    if len(choices) != 1:
        raise InputError(f"An audit takes one {group}, not {len(choices)}.")
    return choices[0].component


def _entry(component: Component) -> dict[str, Any]:
    return {"_target_": type(component), "_built_": component}


class _Auditor:
    def __init__(self, function: Any, options: _Options, changes: list[Any]) -> None:
        self.name, entry = entry_of(function)
        self.subject: Method = _only("method", self.name, entry)
        self.like_name, like = entry_of(options.like or "percentile")
        self.like: Method = _only("method", self.like_name, like)
        self.options, self.given = options, {change.path[0] for change in changes if len(change.path) == 1}
        names = self.subject.names if isinstance(self.subject, methods.Function) else {"level", "statistic"}
        self.computes_statistic = not names & {"statistic", "estimate", "replicates"}
        levels = [0.95, 0.8] if "level" in names else [getattr(self.subject, "level", None) or 0.95]
        defaults = {"population": "normal", "statistic": "mean", "method": "t", "B": 999, "level": levels}
        defaults |= {"n": [10, 40], "experiments": 400} if options.like else {"n": [40, 120], "experiments": 2000}
        self.config = with_changes(defaults, changes)
        self.grid = self.config.grids[None]
        for name, count in (
            *((g, len(self.grid.components[g])) for g in ("statistic", "scheme")),
            ("B", len(self.grid.axes.B)),
        ):
            if count > 1:
                raise InputError(f"An audit takes one {name}, not {count}.")
        if self.grid.axes.experiments < 100:
            raise InputError("An audit needs at least 100 experiments; with fewer it would pass anything.")
        ((self.statistic_name, entry),) = self.grid.components["statistic"].items()
        self.statistic: Statistic = _only("statistic", self.statistic_name, entry)
        self.truths = Truths(self.config.settings.truth, rough=bool(options.like))
        self.study = self._first_study()
        self.findings: list[Finding] = []

    def _config(self, chosen: dict[str, Method], statistic: Statistic | None = None, **axes: Any) -> Config:
        components = {"method": {name: _entry(method) for name, method in chosen.items()}}
        components["statistic"] = {self.statistic_name: _entry(statistic or self.statistic)}
        grid = Grid(self.grid.components | components, self.grid.axes.model_copy(update=axes))
        return replace(self.config, grids={None: grid}, asked={})

    def _first_study(self) -> Any:
        """The subject alone, on the first battery that suits the statistic."""
        tried = (
            [(self.grid.components["population"], 1)]
            if "population" in self.given
            else battery.batteries(self.statistic)
        )
        sizes = self.grid.axes.n
        for at, (populations, factor) in enumerate(tried):
            self.grid.components["population"] = populations
            self.grid.axes = self.grid.axes.model_copy(
                update={"n": [n * (1 if "n" in self.given else factor) for n in sizes]}
            )
            try:
                study = build(self._config({SUBJECT: self.subject}), self.truths)
                build(self._config({self.like_name: self.like}), self.truths)
                return study
            except InputError as error:
                if at == len(tried) - 1:
                    hint = " Give a population= that suits." * ("population" not in self.given)
                    raise InputError(f"{error}{hint}") from None

    def _run(self, chosen: dict[str, Method], statistic: Statistic | None = None, **axes: Any) -> Result:
        return execute(build(self._config(chosen, statistic, **axes), self.truths), stop_if_broken=False)

    def _probes(self, convention: references.Convention) -> Probes:
        source = self.study.sources[0]
        own = next(iter(source.jobs.values()))
        example = source.samples(range(1))
        statistic = (
            own.statistic
            if convention.statistic is self.statistic
            else convention.statistic.prepared(source.population, example)
        )
        scheme = own.scheme or _only("scheme", *next(iter(self.grid.components["scheme"].items())))
        others = [
            Job(
                f"variant {name}",
                statistic,
                method,
                own.level,
                *((scheme, self.grid.axes.B[0]) if method.uses_B else (None, None)),
                own.true_se,
            )
            for name, method in convention.variants.items()
        ]
        return Probes([own, *others], source.samples(range(SAMPLES)))

    def audit(self) -> Audit:
        yours = execute(self.study, stop_if_broken=False)
        axes, count = self.grid.axes, len({series.labels["population"] for series in self.study.series})
        scope = f"{count} population{'s' * (count > 1)}, n={','.join(map(str, axes.n))}, level {' and '.join(map(str, axes.level))}, {axes.experiments:,} samples each"
        conventions = list(references.conventions(self.like, self.statistic, self.computes_statistic))
        if not self.options.like:
            cells, probes = cells_of(yours), self._probes(references.Convention("", self.statistic, {"": self.like}))
            self.findings += [*nominal_findings(cells, self.options.at_least), *probes.invariances(("row order",))]
            against, causes, table, checked = "its nominal level", [], self._table(cells, None), f"coverage ({scope})"
        else:
            probes, comparisons = self._against_reference(yours, conventions)
            self.findings += [*self._failures(comparisons), *probes.scatter(self.subject.uses_B)]
            kinds = ("row order",) if self.statistic.needs_counts else ("shift", "scale", "reflection", "row order")
            self.findings += probes.invariances(kinds)
            self.findings += [] if self.statistic.needs_counts else probes.missing_value()
            cells, causes = [c.cell for c in comparisons], []
            against, table, checked = (
                f"covsim's {self.like_name}",
                self._table(cells, comparisons),
                f"limits and tails ({scope})",
            )
        self.findings += [*probes.repeatability(), *probes.constant(bool(self.options.like))]
        self.findings += probes.nesting(axes.level) if len(axes.level) > 1 else []
        if self.options.like and any(finding.fails for finding in self.findings):
            causes = self._causes(yours, comparisons)
        findings = sorted(self.findings, key=lambda finding: (not finding.fails, finding.check != "failures"))
        return Audit(
            self.name,
            f"{against} for {self.statistic_name}",
            _varied(findings),
            causes,
            [checked, *probes.checked],
            table,
        )

    def _against_reference(
        self, yours: Result, conventions: list[references.Convention]
    ) -> tuple[Probes, list[Comparison]]:
        """The first convention that the function follows in every cell, or else covsim's own."""
        probes = self._probes(conventions[0])
        sizes = self.grid.axes.B
        if not self.subject.uses_B and self.like.uses_B:
            # It keeps its B to itself, but its noise gives it away.
            guess = sizes[0] * (probes.noises[1] / probes.noises[0]) ** 2 if probes.noises[0] else None
            sizes = sorted(
                {int(np.clip(B, 99, 4999)) for B in ((guess / 2, guess * 2) if guess else (499, 4999))}, reverse=True
            )
        is_exact = not self.like.is_random and probes.noises[0] == 0
        margin = EXACT_SLACK if is_exact else SLACK + probes.is_stuck * probes.noises[1] / 2
        first = None
        for convention in conventions:
            names = {f"{REFERENCE} {name}": method for name, method in convention.variants.items()}
            cells = [
                c
                for c in cells_of(yours, self._run(names, convention.statistic, B=sizes))
                if c.arms[SUBJECT] and c.arms[f"{REFERENCE} "]
            ]
            comparisons, z = [Comparison(cell, SUBJECT, list(names)) for cell in cells], critical(2 * len(cells))
            found = [
                f
                for c in comparisons
                for f in (*c.limit_findings(z, margin, is_exact), *c.tail_findings(2 * len(cells)))
            ]
            first = first or (found, comparisons)
            if not found:
                self.findings += [Finding("convention", False, convention.note)] * bool(convention.note)
                self.findings += _rule_note(comparisons, z)
                return probes if convention is conventions[0] else self._probes(convention), comparisons
        assert first
        self.findings += first[0]
        return probes, first[1]

    def _failures(self, comparisons: list[Comparison]) -> Iterator[Finding]:
        """Giving no interval is a fault, unless the data are degenerate."""
        faults: dict[str, Any] = {}
        counts: Counter[tuple[bool, str]] = Counter()
        for c in comparisons:
            reference, reasons, warned = c.reference, c.yours.column("failure"), c.yours.column("warning")
            undefined = reference.column("undefined")
            trouble = np.any([~(arm.limits[1] - arm.limits[0] > arm.column("rounding")) for arm in c.arms], axis=0)
            trouble |= ~np.isfinite(reference.limits).all(axis=0) | (False if undefined is None else undefined > 0)
            for at in np.flatnonzero(np.isnan(c.yours.limits[0])) if reasons is not None else ():
                stated = bool(STATED.match(reasons[at]) or (warned is not None and warned[at]))
                sample = c.cell.source.samples(range(at, at + 1)) if stated and not trouble[at] else None
                tied = sample is not None and any(len(np.unique(sample.columns[x])) < sample.n for x in sample.measured)
                is_fault = not (trouble[at] or tied)
                if is_fault or not np.isnan(reference.limits[0, at]):
                    reason = re.sub(r"(?<![\w.])-?\d[\d.e+-]*", "#", reasons[at])
                    counts[is_fault, reason] += 1
                    faults.setdefault(f"{is_fault}{reason}", (c, at))
        total = sum(len(c.unit) for c in comparisons)
        for (is_fault, reason), count in sorted(counts.items(), key=lambda item: (not item[0][0], -item[1]))[:6]:
            c, at = faults[f"{is_fault}{reason}"]
            what = "gives no interval for" if is_fault else "refuses degenerate data in"
            text = f"it {what} {count:,} of {total:,} samples, the first from {c.cell.name}: {c.yours.column('failure')[at]}"
            size = 100 * count / total
            error = float(np.sqrt(size * (100 - size) / total))
            yield Finding(
                "failures" if is_fault else "degenerate data",
                is_fault,
                text,
                size,
                error,
                c.cell.example(at, c.yours, c.reference),
            )

    def _causes(self, yours: Result, comparisons: list[Comparison]) -> list[str]:
        faults = [finding for finding in self.findings if finding.fails]
        places = {f.text.split(",")[0] if f.check in ("limits", "tails") else f.check for f in faults}
        places -= {"failures"} if len(places) > 1 else set()
        for pattern, words in PATTERNS.items():
            if places <= pattern:
                return [words]
        if "failures" in places and all("reversed" in f.text for f in faults if f.check == "failures"):
            return ["it returns the upper limit first"]
        causes = ["some rows count for more than others, as when the last is never drawn"] * ("row order" in places)
        suspects = references.suspects(self.like, self.statistic, self.grid.axes.level)
        cells = cells_of(yours, self._run({REFERENCE: self.like, **suspects}))
        cells = [
            cell
            for cell in cells
            if cell.labels["population"] != battery.TIED and cell.arms[REFERENCE] and cell.arms[SUBJECT]
        ]
        usable = [REFERENCE, *(name for name in suspects if all(cell.arms[name] for cell in cells))]
        distances = np.sum([Comparison(cell, SUBJECT, usable).distances() for cell in cells], axis=0)
        best = int(np.argmin(distances))
        if best and distances[best] < 0.12 * distances[0]:
            words = usable[best]
            return [words if words.startswith(("its ", "resamples hold")) else f"it {words}", *causes]
        ratios = np.array(
            [np.nanmedian(np.diff(c.yours.limits, axis=0) / np.diff(c.reference.limits, axis=0)) for c in comparisons]
        )
        ratio, level = float(np.nanmedian(ratios)), max(self.grid.axes.level)
        if not causes and abs(ratio - 1) > 0.03 and np.mean(np.abs(ratios - ratio) < 0.3 * abs(ratio - 1)) > 0.7:
            acts_as = 2 * special.ndtr(ratio * special.ndtri((1 + level) / 2)) - 1
            size = "; resamples of the wrong size would do that" * self.like.uses_replicates
            causes.append(
                f"it is {ratio:.2f} times as wide as it should be, and behaves like a {acts_as:.1%} interval when asked for {level:.0%}{size}"
            )
        return causes

    def _table(self, cells: list[Cell], comparisons: list[Comparison] | None) -> Table:
        columns = {"cell": [cell.name for cell in cells]}
        arms = {"yours": [cell.arms[SUBJECT][0] for cell in cells]} | (
            {self.like_name: [c.reference for c in comparisons]} if comparisons else {}
        )
        for name, own in arms.items():
            for measure, words in (("covered", "covers"), ("too_low", "too low"), ("too_high", "too high")):
                columns[f"{name}: {words} %"] = [
                    f"{100 * getattr(arm.scores, measure)[:, arm.k].mean():.1f}" for arm in own
                ]
        for side, name in enumerate(("lower limit", "upper limit") if comparisons else ()):
            columns[name] = [sized(*mean_and_error(c.gaps[0][side])) for c in comparisons or []]
        caption = "Each cell." + " The last columns are yours less covsim's, in standard errors." * bool(comparisons)
        return Table("cells", caption, columns, frozenset(list(columns)[1:]))


def _rule_note(comparisons: list[Comparison], z: float) -> Iterator[Finding]:
    """Where it differs from covsim's default but lies among the variants, name the nearest."""
    found = [gap for c in comparisons for side in c.gaps[0] if (gap := beyond([side], z, EXACT_SLACK))]
    if found:
        best = comparisons[0].names[int(np.argmin(np.sum([c.distances() for c in comparisons], axis=0)))]
        size, error = max(found, key=lambda gap: abs(gap[0]))
        nearest = f"; the nearest is {best.removeprefix(REFERENCE).strip()}" * (best.strip() != REFERENCE)
        text = f"its quantile rule or its count of ties moves a limit by up to {sized(abs(size), error)} standard errors{nearest}"
        yield Finding("convention", False, text, abs(size), error)


def _varied(findings: list[Finding]) -> list[Finding]:
    """The first of each kind leads, so that a short list still shows every kind."""
    seen: Counter[str] = Counter()
    turns = [(not f.fails, seen.update([f.check]) or seen[f.check]) for f in findings]
    return [finding for _, finding in sorted(zip(turns, findings, strict=True), key=lambda pair: pair[0])]
