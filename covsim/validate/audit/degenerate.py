"""Which samples a right function may refuse. That follows from each sample alone, and from no random draw."""

from dataclasses import replace
from math import comb
from typing import NamedTuple

import numpy as np

from covsim.bootstrap.evidence import LazyEvidence
from covsim.contracts import Fit, Floats, Mask, Numbers, Samples, Statistic
from covsim.schemes import Case

FEW_VALUES = 12  # of a column, up to which each of them may well be missing from a resample
FEW_ROWS = 30


class Trouble(NamedTuple):
    """Of one sample, for each term."""

    chance: Floats  # that a resample has no estimate, or none of the standard error that is asked for
    is_at_edge: Mask  # no resample that was looked at lies beyond the estimate on one side, so z0 may be infinite


def _groups(samples: Samples) -> list[Mask]:
    """Of one sample: the rows that are resampled among themselves."""
    if samples.design.group is None:
        return [np.ones(samples.n, dtype=bool)]
    labels = samples.columns[samples.design.group][0]
    return [labels == label for label in np.unique(labels)]


def on_rows(statistic: Statistic, sample: Samples, rows: Numbers) -> Fit:
    """For each set of rows of one sample."""
    columns = {name: x[0][rows] for name, x in sample.columns.items()}
    return statistic.bind(replace(sample[np.zeros(len(rows), dtype=int)], columns=columns))


def _subsets(statistic: Statistic, sample: Samples) -> list[tuple[Mask, int]]:
    """Rows to which a resample may be confined, each with the number of such sets that it stands for."""
    n, places = sample.n, np.arange(sample.n)
    columns = [x[0] for name, x in sample.columns.items() if name != sample.design.group]
    codes = [np.unique(x, return_inverse=True)[1] for x in columns]
    firsts = np.array([belongs.argmax() for belongs in _groups(sample)])
    found = []
    for own in (*codes, np.unique(codes, axis=1, return_inverse=True)[1]):
        if own.max() < FEW_VALUES and own.max() < n - 1:
            found += [(kept, 1) for value in range(own.max() + 1) for kept in (own == value, own != value)]
        else:
            found += [(np.isin(places, [*firsts[1:], at]), (n + 1) // 2) for at in (own.argmin(), own.argmax())]
            # A statistic may cut the column at a threshold. A resample keeps to half of the rows only if they are few.
            cuts = range(n // 2 if n > FEW_ROWS else 2, n) if len(columns) > 1 else ()
            found += [(kept, 1) for cut in cuts for kept in (own < cut, own > own.max() - cut)]
    found.append((np.isin(places, [*firsts, n - 1]), comb(n, 2)))
    if sample.design.group is None:  # rows that give nothing by themselves, as true negatives give no F1
        found.append(
            (~np.isfinite(on_rows(statistic, sample, places[:, None].repeat(n, axis=1)).estimate).all(axis=1), 1)
        )
    return list({kept.tobytes(): (kept, count) for kept, count in found}.values())


def trouble_of(statistic: Statistic, sample: Samples, needs_se: bool) -> Trouble:
    """By the statistic on each of `_subsets`, whose chances are added up."""
    groups = _groups(sample)
    rows, chances = [], []
    for kept, count in _subsets(statistic, sample):
        if all((kept & belongs).any() for belongs in groups):
            drawn = np.arange(sample.n)
            for belongs in groups:
                drawn[belongs] = np.resize(np.flatnonzero(kept & belongs), belongs.sum())
            rows.append(drawn)
            chances.append(count * np.prod([kept[belongs].mean() ** belongs.sum() for belongs in groups]))
    rows.insert(0, np.arange(sample.n))
    fit = on_rows(statistic, sample, np.array(rows))
    values, rounding = fit.estimate[1:], np.nan_to_num(fit.rounding[0], posinf=0)
    is_undefined = ~np.isfinite(values)
    if needs_se:
        is_constant = np.all([np.ptp(fit.samples.columns[name], axis=1) == 0 for name in sample.measured], axis=0)[
            1:, None
        ]
        is_undefined |= ~(fit.se[1:] > 1e3 * rounding) if statistic.has_se else is_constant
    lies_beyond = [(sign * (values - fit.estimate[0]) > rounding).any(axis=0) for sign in (-1, 1)]
    has_ties = any(len(np.unique(sample.columns[name])) < sample.n for name in sample.measured)
    return Trouble(np.minimum(np.array(chances) @ is_undefined, 1), ~np.all(lies_beyond, axis=0) & has_ties)


def has_constant_jackknife(statistic: Statistic, samples: Samples) -> Mask:
    """[R, K] as a constant sample has, or a median that sits among ties; or one that is undefined."""
    evidence = LazyEvidence(statistic.bind(samples), Case())
    return ~(np.ptp(evidence.jackknife, axis=2) > evidence.rounding)


def chance_of_constant_resample(samples: Samples) -> Floats:
    """[R] roughly, for the column in which it is greatest: the commonest value's share, to the power n."""
    chances = []
    for name in samples.measured:
        ordered = np.sort(samples.columns[name], axis=1)
        places = np.arange(samples.n)
        starts = np.maximum.accumulate(np.where(np.diff(ordered, prepend=np.nan) != 0, places, 0), axis=1)
        chances.append(((places - starts + 1).max(axis=1) / samples.n) ** samples.n)
    return np.max(chances, axis=0)
