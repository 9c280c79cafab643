"""`covsim.audit`: is this function the interval that it claims to be?"""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from covsim.errors import own_warning_filters
from covsim.report.blocks import Table
from covsim.results.disk import claim
from covsim.runner.engines import one_blas_thread
from covsim.study.config import changes_of, refuse, take
from covsim.study.importing import importable
from covsim.study.settings import Checked
from covsim.study.study import simulation_notes
from covsim.usercode.watch import watching
from covsim.validate.audit import references
from covsim.validate.audit.causes import likely_causes
from covsim.validate.audit.comparison import Cell, Comparison, beyond, cells_of, critical, mean_and_error, wild_findings
from covsim.validate.audit.findings import Audit, Finding, sized
from covsim.validate.audit.nominal import nominal_findings
from covsim.validate.audit.probes import SLACK, Probes
from covsim.validate.audit.refusals import refusals
from covsim.validate.audit.setup import Bench
from covsim.validate.subject import REFERENCE, SUBJECT

RERUN = "rerun"
EXACT_SLACK = 0.004  # standard errors: 1.96 may stand for the normal quantile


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
        own_warning_filters(),
        one_blas_thread(),
        importable(),
        watching(None),
    ):
        warnings.filterwarnings("ignore", "All-NaN|Mean of empty|Degrees of freedom")
        bench = Bench(function, options.like, changes)
        with bench.study.running():
            verdict = _audit(bench, options)
        if options.out:
            verdict.write(Path(options.out))
    return verdict


def _audit(bench: Bench, options: _Options) -> Audit:
    comparisons: list[Comparison] = []
    if options.like:
        probes, comparisons, findings = _nearest_convention(bench)
        cells, against, first = [c.cell for c in comparisons], f"covsim's {bench.like_name}", "limits and tails"
        findings += [*refusals(comparisons), *probes.scatter(bench.subject.uses_B)]
    else:
        probes = bench.probes(references.Convention("", bench.statistic, {"": bench.like}))
        cells, against, first = cells_of(bench.yours), "its nominal level", "coverage"
        findings = list(nominal_findings(cells, options.at_least))
    # Counts cannot be shifted, and without a reference nothing says that the limits should follow a shift.
    if options.like and not bench.statistic.needs_counts:
        findings += [*probes.invariances(("shift", "scale", "reflection")), *probes.missing_value()]
    findings += [*probes.invariances(("row order",)), *probes.repeatability(), *probes.constant(bool(options.like))]
    if len(bench.grid.axes.level) > 1:
        findings += probes.nesting(bench.grid.axes.level)
    faults = [finding for finding in findings if finding.fails]
    causes = likely_causes(bench, faults, comparisons) if faults and options.like else []
    findings += [Finding("truth", False, note) for note in simulation_notes(bench.study.series)]
    findings.sort(key=lambda finding: finding.check != "failures")
    checked, table = [f"{first} ({bench.scope})", *probes.checked], _table(cells, comparisons, bench.like_name)
    return Audit(bench.name, f"{against} for {bench.statistic_name}", _varied(findings), causes, checked, table)


def _nearest_convention(bench: Bench) -> tuple[Probes, list[Comparison], list[Finding]]:
    """The first convention that the function follows in every cell, or else covsim's own."""
    conventions = list(references.conventions(bench.like, bench.statistic, bench.computes_statistic))
    probes = bench.probes(conventions[0])
    sizes = bench.grid.axes.B
    if not bench.subject.uses_B and bench.like.uses_B:
        # It keeps its B to itself, but its noise gives it away.
        guess = sizes[0] * (probes.noises[1] / probes.noises[0]) ** 2 if probes.noises[0] else None
        sizes = sorted(
            {int(np.clip(B, 99, 4999)) for B in ((guess / 2, guess * 2) if guess else (499, 4999))}, reverse=True
        )
    is_exact = not bench.like.is_random and probes.noises[0] == 0
    margin = EXACT_SLACK if is_exact else SLACK + probes.is_stuck * probes.noises[1] / 2
    first = None
    for convention in conventions:
        names = {f"{REFERENCE} {name}": method for name, method in convention.variants.items()}
        rerun = {RERUN: references.Rerun(inner=convention.variants[""])} if bench.like.uses_replicates else {}
        cells = [
            c
            for c in cells_of(bench.yours, bench.run(names | rerun, convention.statistic, B=sizes))
            if c.arms[SUBJECT] and c.arms[f"{REFERENCE} "]
        ]
        comparisons, z = [Comparison(cell, SUBJECT, list(names)) for cell in cells], critical(2 * len(cells))
        found = [
            f for c in comparisons for f in (*c.limit_findings(z, margin, is_exact), *c.tail_findings(2 * len(cells)))
        ]
        found += wild_findings(comparisons, RERUN)
        first = first or (found, comparisons)
        if not found:
            notes = [
                *[Finding("convention", False, convention.note)] * bool(convention.note),
                *_rule_note(comparisons, z),
            ]
            return probes if convention is conventions[0] else bench.probes(convention), comparisons, notes
    assert first
    return probes, first[1], first[0]


def _table(cells: list[Cell], comparisons: list[Comparison], like: str) -> Table:
    columns = {"cell": [cell.name for cell in cells]}
    arms = {"yours": [cell.arms[SUBJECT][0] for cell in cells]} | (
        {like: [c.reference for c in comparisons]} if comparisons else {}
    )
    for name, own in arms.items():
        for measure, words in (("covered", "covers"), ("too_low", "too low"), ("too_high", "too high")):
            columns[f"{name}: {words} %"] = [
                f"{100 * getattr(arm.scores, measure)[:, arm.k].mean():.1f}" for arm in own
            ]
    for side, name in enumerate(("lower limit", "upper limit") if comparisons else ()):
        columns[name] = [sized(*mean_and_error(c.gaps[0][side])) for c in comparisons]
    caption = "Each cell." + " The last columns are yours less covsim's, in standard errors." * bool(comparisons)
    return Table("cells", caption, columns, frozenset(list(columns)[1:]))


def _rule_note(comparisons: list[Comparison], z: float) -> Iterator[Finding]:
    """Where it differs from covsim's default but lies among the variants, name the nearest."""
    found = [gap for c in comparisons for side in c.gaps[0] if (gap := beyond([side], z, EXACT_SLACK))]
    if found:
        best = comparisons[0].names[int(np.argmin(np.sum([c.distances() for c in comparisons], axis=0)))]
        size, error = max(found, key=lambda gap: abs(gap[0]))
        nearest = f"; the nearest is {best.removeprefix(REFERENCE).strip()}" * (best.strip() != REFERENCE)
        text = (
            "its quantile rule or its count of ties moves a limit by up to "
            f"{sized(abs(size), error)} standard errors{nearest}"
        )
        yield Finding("convention", False, text, abs(size), error)


def _varied(findings: list[Finding]) -> list[Finding]:
    """The first of each kind leads, so that a short list still shows every kind."""
    seen: Counter[str] = Counter()
    turns = [(not f.fails, seen.update([f.check]) or seen[f.check]) for f in findings]
    return [finding for _, finding in sorted(zip(turns, findings, strict=True), key=lambda pair: pair[0])]
