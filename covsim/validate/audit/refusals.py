"""Judging the samples for which a function gave nothing."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from covsim.contracts import Mask
from covsim.errors import InputError
from covsim.methods.nested import Studentizing
from covsim.usercode import RAISED, kind_of_failure
from covsim.validate.audit import degenerate
from covsim.validate.audit.comparison import Comparison
from covsim.validate.audit.findings import Finding
from covsim.validate.audit.setup import Setup
from covsim.validate.audit.witness import Witness

STATED = re.compile(r"raised (ValueError|RuntimeError|NotImplementedError|AssertionError|\w*(Degenerate|Warning)\w*)")
MAY_DECLINE = ("levels", "shift", "reflection", "scale")  # probes that may take it outside what it is meant for
LIKELY = 1e-3  # the chance of an undefined resample, from which any way of failing may come of it
MOST_KINDS = 4


class Refusal(NamedTuple):
    """At the places of a level, a sample and a term."""

    comparison: Comparison
    place: tuple[int, int, int]


def _has_no_proper_answer(comparison: Comparison) -> Mask:
    """[L, R, K] where the estimate is undefined; or a formula gives nothing, a point or an infinity."""
    run = comparison.outcomes[0]
    is_improper = ~np.isfinite(run["estimate"])
    if not comparison.reference.method.is_random:
        is_improper |= ~np.isfinite(comparison.variants[0, 0]).all(axis=0) | (run["low"] >= run["high"])
    return is_improper


def _excused(comparison: Comparison, is_refused: Mask) -> Mask:
    """[L, R, K] by what the samples themselves are like."""
    batch, method = comparison.batch, comparison.reference.method
    statistic, places = batch.reference.statistic, list(batch.reference.places)
    reasons = batch.messages("failure").astype(str)
    is_stated = np.vectorize(lambda reason: bool(STATED.match(reason)))(reasons)
    is_stated |= batch.messages("warning").astype(bool)
    is_nan = ~np.char.startswith(reasons, RAISED)
    excused = _has_no_proper_answer(comparison)
    excused |= is_stated & degenerate.has_constant_jackknife(statistic, batch.samples)[:, places]
    if batch.change and batch.check in MAY_DECLINE:
        excused |= is_stated & ~is_nan
    if not method.uses_replicates or not (is_refused & ~excused).any():
        return excused

    chances, is_at_edge = np.zeros(excused.shape[1:]), np.zeros(excused.shape[1:], dtype=bool)
    for at in np.flatnonzero((is_refused & ~excused).any(axis=(0, 2))):
        trouble = degenerate.trouble_of(statistic, batch.samples[at : at + 1], isinstance(method, Studentizing))
        chances[at], is_at_edge[at] = trouble.chance[places], trouble.is_at_edge[places]
    chances = -np.expm1(-chances * (comparison.runs.B if comparison.allowance.knows_B else 10_000))
    excused |= (is_at_edge & (is_stated | is_nan)) | (chances > LIKELY)
    # What is unlikely in each sample may yet happen in a few of so many.
    rest = is_refused & ~excused & (chances > 0) & (is_stated | is_nan)
    count = rest.any(axis=(0, 2)).sum()
    if count and special.pdtrc(count - 1, chances[rest.any(axis=0)].max() * len(chances) * len(batch.levels)) > 1e-6:
        excused |= rest
    return excused


def refusals(setup: Setup, comparisons: Sequence[Comparison]) -> Iterator[Finding]:
    """Giving nothing is a fault, unless the data are degenerate. Those for like reasons make one finding."""
    groups: dict[tuple[str, str], list[Refusal]] = defaultdict(list)
    total = sum(len(one.batch.samples) * len(one.batch.levels) for one in comparisons)
    for one in comparisons:
        is_refused = np.isnan([one.batch.numbers(name) for name in setup.quantities]).any(axis=0)
        if not is_refused.any():
            continue
        excused, reasons = _excused(one, is_refused), one.batch.messages("failure")
        for level, sample, term in np.argwhere(is_refused).tolist():
            place = (level, sample, term)
            if not excused[place]:
                groups["failures", kind_of_failure(reasons[place] or "")].append(Refusal(one, place))
            elif one.batch.change or not np.isnan(one.outcomes[0]["estimate"][place]):
                check = one.batch.check if one.batch.change and one.batch.check in MAY_DECLINE else "degenerate data"
                groups[check, ""].append(Refusal(one, place))
    compared = sum(np.count_nonzero(~np.isnan(one.gap[0, ..., 0])) for one in comparisons)
    if compared < total / 10 and not any(check == "failures" for check, _ in groups):
        is_too_far = not groups and not comparisons[0].allowance.knows_B
        if is_too_far:
            raise InputError(f"{setup.name} draws too few resamples to be judged at this level. Have it take `B`.")
        yield Finding("failures", True, "fewer than a tenth of the samples gave outcomes that could be compared")
    faults_first = sorted(groups.items(), key=lambda item: (item[0][0] != "failures", -len(item[1])))
    for (check, _), cases in faults_first[:MOST_KINDS]:
        first, (level, sample, term) = cases[0]
        count = len({(id(case.comparison), *case.place[:2]) for case in cases})
        what = {"failures": "gives nothing for", "degenerate data": "refuses degenerate data in"}.get(check, "declines")
        reason = first.batch.messages("failure")[level, sample, term] or "it left that outcome out"
        text = f"it {what} {count:,} of {total:,} calls, the first for {first.batch.name(level, term)}: {reason}"
        size = 100 * count / total
        finding = Finding(check, check == "failures", text, size, float(np.sqrt(size * (100 - size) / total)))
        yield Witness(setup, first.batch, sample, level, term, 0, first).shown_in(finding)
