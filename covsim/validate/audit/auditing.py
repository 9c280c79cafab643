"""`covsim.audit`: is this function the interval that it claims to be?"""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from covsim.api.keywords import (
    Axis,
    Engine,
    GivenTruth,
    Number,
    OneComponent,
    PathLike,
    Populations,
    Whole,
    keywords_as_overrides,
)
from covsim.compiling import workload
from covsim.errors import own_warning_filters
from covsim.report.blocks import Table
from covsim.results.disk import claim
from covsim.runner.engines import one_blas_thread
from covsim.study.calls import calls_of
from covsim.study.cell import simulation_notes
from covsim.study.config import changes_of, refuse, take
from covsim.study.importing import importable
from covsim.study.overrides import Override
from covsim.study.settings import Checked
from covsim.usercode.watch import watching
from covsim.validate.audit import references
from covsim.validate.audit.causes import likely_causes
from covsim.validate.audit.comparison import (
    SIDES,
    Comparison,
    Matchup,
    beyond,
    critical,
    matchups_of,
    mean_and_error,
    wild_findings,
)
from covsim.validate.audit.findings import Audit, Finding, sized
from covsim.validate.audit.nominal import nominal_findings
from covsim.validate.audit.probes import SLACK, Probes
from covsim.validate.audit.refusals import refusals
from covsim.validate.audit.setup import Setup
from covsim.validate.subject import REFERENCE, SUBJECT

RERUN = "rerun"
EXACT_SLACK = 0.004  # standard errors: 1.96 may stand for the normal quantile


class _Options(Checked):
    like: object = None
    at_least: bool = False
    out: str | None = None


@keywords_as_overrides
def audit(
    function: OneComponent,
    *,
    like: OneComponent | None = None,
    at_least: bool | None = None,
    statistic: OneComponent | None = None,
    population: Populations | None = None,
    scheme: OneComponent | None = None,
    n: Axis | None = None,
    B: Number | None = None,
    level: Axis | None = None,
    experiments: Number | None = None,
    seed: Whole | None = None,
    truth: GivenTruth | None = None,
    out: PathLike | None = None,
    workers: Whole | None = None,
    engine: Engine | None = None,
    timeout: float | None = None,
    compile: bool | None = None,
    progress: bool | None = None,
    overrides: Iterable[str] = (),
) -> Audit:
    """Check that a function is the interval that it claims to be.

    Parameters
    ----------
    function
        The method under audit, in any form that `run` takes.
    like
        The method whose limits it should give. Without one, it is held to its nominal level.
    at_least
        Without `like`: whether only too little coverage is a fault.
    statistic
        The default is "mean".
    population, scheme, n, B, level, experiments
        To replace those of covsim's own battery of skewed, tied, tiny and shifted populations.
    out
        The folder for the findings, as JSON and as a page. Without it, nothing is written.
    seed, truth, workers, engine, timeout, compile, progress, overrides
        As for `run`.

    Returns
    -------
    Audit
        True if it `passed`. Printed, it gives each fault with a sample that shows it, and the likely cause.

    Examples
    --------
    >>> import covsim
    >>> def with_z(estimate, se):
    ...     return estimate - 1.96 * se, estimate + 1.96 * se
    >>> covsim.audit(with_z, like="t").causes
    ['it is the z interval']
    """
    options, changes = take(changes_of(overrides), _Options)
    refuse(
        changes,
        ("method", "scenarios", "precision", "exact", "resume", "null_value", "side", "estimand", "terms", "measure"),
        "audit",
    )
    with (
        claim(Path(options.out), "audit") if options.out else nullcontext(),
        np.errstate(all="ignore"),
        own_warning_filters(),
        one_blas_thread(),
        importable(),
        watching(None),
    ):
        warnings.filterwarnings("ignore", "All-NaN|Mean of empty|Degrees of freedom")
        verdict = workload.never_miscompiled(lambda: _set_up_and_audit(function, options, changes))
        if options.out:
            verdict.write(Path(options.out))
    return verdict


def _set_up_and_audit(function: OneComponent, options: _Options, changes: list[Override]) -> Audit:
    setup = Setup(function, options.like, changes)
    with setup.study.running(), workload.expecting(calls_of(setup.study)):
        return _audit(setup, options)


def _audit(setup: Setup, options: _Options) -> Audit:
    comparisons: list[Comparison] = []
    if options.like:
        probes, comparisons, findings = _nearest_convention(setup)
        matchups = [comparison.matchup for comparison in comparisons]
        against, first = f"covsim's {setup.like_name}", "limits and tails"
        findings += [*refusals(comparisons), *probes.scatter(setup.subject.uses_B)]
    else:
        probes = setup.probes(references.Convention("", setup.statistic, {"": setup.like}))
        matchups = setup.matchups
        against, first = "its nominal level", "coverage"
        findings = list(nominal_findings(matchups, options.at_least))
    # Counts cannot be shifted, and without a reference nothing says that the limits should follow a shift.
    if options.like and not setup.statistic.needs_counts:
        findings += [*probes.invariances(("shift", "scale", "reflection")), *probes.missing_value()]
    findings += [*probes.invariances(("row order",)), *probes.repeatability(), *probes.constant(bool(options.like))]
    if len(setup.grid.axes.level) > 1:
        findings += probes.nesting(setup.grid.axes.level)
    faults = [finding for finding in findings if finding.fails]
    causes = likely_causes(setup, faults, comparisons) if faults and options.like else []
    findings += [Finding("truth", False, note) for note in simulation_notes(setup.study.cells)]
    findings.sort(key=lambda finding: finding.check != "failures")
    checked = [f"{first} ({setup.scope})", *probes.checked]
    table = _table(matchups, comparisons, setup.like_name)
    return Audit(setup.name, f"{against} for {setup.statistic_name}", _varied(findings), causes, checked, table)


def _sizes_to_try(setup: Setup, probes: Probes) -> list[int]:
    """The reference's B. A function may keep its own to itself, but its noise gives it away."""
    if setup.subject.uses_B or not setup.like.uses_B:
        return setup.grid.axes.B
    if not (probes.noise and probes.reference_noise):
        return [4999, 499]
    guess = setup.grid.axes.B[0] * (probes.reference_noise / probes.noise) ** 2
    return sorted({int(np.clip(B, 99, 4999)) for B in (guess / 2, guess * 2)}, reverse=True)


def _compared(setup: Setup, convention: references.Convention, sizes: list[int]) -> list[Comparison]:
    variants = {f"{REFERENCE} {name}": method for name, method in convention.variants.items()}
    rerun = {RERUN: references.Rerun(inner=convention.variants[""])} if setup.like.uses_replicates else {}
    matchups = matchups_of(setup.yours, setup.run(variants | rerun, convention.statistic, B=sizes))
    with_both = [one for one in matchups if one.arms[SUBJECT] and one.arms[f"{REFERENCE} "]]
    return [Comparison(one, SUBJECT, list(variants)) for one in with_both]


def _nearest_convention(setup: Setup) -> tuple[Probes, list[Comparison], list[Finding]]:
    """The first convention that the function follows in every cell, or else covsim's own."""
    conventions = list(references.conventions(setup.like, setup.statistic, setup.computes_statistic))
    probes = setup.probes(conventions[0])
    sizes = _sizes_to_try(setup, probes)
    is_exact = not setup.like.is_random and probes.noise == 0
    margin = EXACT_SLACK if is_exact else SLACK
    if probes.is_stuck and not is_exact:
        margin += probes.reference_noise / 2
    failed = []
    for convention in conventions:
        comparisons = _compared(setup, convention, sizes)
        tests = 2 * len(comparisons)
        faults: list[Finding] = []
        for comparison in comparisons:
            faults += comparison.limit_findings(critical(tests), margin, is_exact)
            faults += comparison.tail_findings(tests)
        faults += wild_findings(comparisons, RERUN)
        if faults:
            failed.append((comparisons, faults))
            continue
        notes = [Finding("convention", False, convention.note)] if convention.note else []
        notes += _rule_note(comparisons, critical(tests))
        return probes if convention is conventions[0] else setup.probes(convention), comparisons, notes
    return probes, *failed[0]


def _table(matchups: list[Matchup], comparisons: list[Comparison], like: str) -> Table:
    columns = {"cell": [matchup.name for matchup in matchups]}
    arms = {"yours": [matchup.arms[SUBJECT][0] for matchup in matchups]}
    caption = "Each cell."
    if comparisons:
        arms[like] = [comparison.reference for comparison in comparisons]
        caption += " The last columns are yours less covsim's, in standard errors."
    for name, own in arms.items():
        for event, words in (("covered", "covers"), ("too_low", "too low"), ("too_high", "too high")):
            columns[f"{name}: {words} %"] = [f"{100 * getattr(arm.scores, event)[:, arm.k].mean():.1f}" for arm in own]
    for side, name in enumerate(SIDES if comparisons else ()):
        columns[f"{name} limit"] = [sized(*mean_and_error(comparison.gaps[0][side])) for comparison in comparisons]
    return Table("cells", caption, columns, frozenset(list(columns)[1:]))


def _rule_note(comparisons: list[Comparison], z: float) -> Iterator[Finding]:
    """Where it differs from covsim's default but lies among the variants, name the nearest."""
    found = [gap for c in comparisons for side in c.gaps[0] if (gap := beyond([side], z, EXACT_SLACK))]
    if found:
        best = comparisons[0].names[int(np.argmin(np.sum([c.distances() for c in comparisons], axis=0)))]
        size, error = max(found, key=lambda gap: abs(gap[0]))
        text = (
            f"its quantile rule or its count of ties moves a limit by up to {sized(abs(size), error)} standard errors"
        )
        if variant := best.removeprefix(REFERENCE).strip():
            text += f"; the nearest is {variant}"
        yield Finding("convention", False, text, abs(size), error)


def _varied(findings: list[Finding]) -> list[Finding]:
    """Faults first. Among them the first of each kind leads, so that a short list still shows every kind."""
    seen: Counter[str] = Counter()
    turns = []
    for place, finding in enumerate(findings):
        seen[finding.check] += 1
        turns.append((not finding.fails, seen[finding.check], place))
    return [findings[place] for _, _, place in sorted(turns)]
