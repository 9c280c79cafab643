"""Finding replicates that lie far from the rest, as those of a diverged fit do. Nothing is dropped for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from covsim.bootstrap.evidence import LazyEvidence
from covsim.contracts import Floats, Mask
from covsim.errors import InputError
from covsim.own_data.limit_errors import limits_from
from covsim.runner.evaluation import Evaluated
from covsim.study.labels import phrase
from covsim.wording import first_few

FOLDS = 5
CUT = 5.0  # robust standard deviations, on the scale where a chi-square is nearly normal


@dataclass(frozen=True)
class Screening:
    """For each replicate: its robust Mahalanobis distance, and that along the minor components alone."""

    title: str
    distance: Floats
    minor: Floats
    cuts: tuple[float, float]

    @property
    def flagged(self) -> Mask:
        """Whether each replicate is beyond either cut."""
        return (self.distance > self.cuts[0]) | (self.minor > self.cuts[1])

    @property
    def note(self) -> str:
        """Which replicates were flagged."""
        numbers = np.flatnonzero(self.flagged).tolist()
        which = f": {first_few(numbers, 20)}" if numbers else ""
        count = f"{len(numbers)} of {len(self.flagged):,} replicates"
        return f"Screening flagged {count} of {self.title}{which}. None was dropped."


def _cut(distances: Floats) -> float:
    scaled = distances[np.isfinite(distances)] ** (2 / 3)
    return float((np.median(scaled) + CUT * scipy.stats.median_abs_deviation(scaled, scale="normal")) ** 1.5)


def screen(replicates: Floats, title: str = "") -> Screening:
    """`replicates` is [B, K]. An undefined one gets NaN, and an infinite one is flagged."""
    finite = np.isfinite(replicates).all(axis=1)
    if finite.sum() < 10 * FOLDS:
        raise InputError(f"Screening needs at least {10 * FOLDS} defined replicates, and there are {finite.sum()}.")
    centred = replicates[finite] - np.median(replicates[finite], axis=0)
    scale = np.quantile(np.abs(centred), 0.75, axis=0)
    z = centred[:, scale > 0] / scale[scale > 0]
    found, trusted = np.zeros((2, len(z))), np.ones(len(z), dtype=bool)
    if z.size:
        found[0] = np.linalg.norm(z, axis=1)
        trusted = found[0] <= np.quantile(found[0], 0.75)
    for _ in range(3 if z.size else 0):
        # Each replicate is judged by the others. With hundreds of terms it would otherwise vouch for itself.
        for fold in range(FOLDS):
            judged = np.arange(len(z)) % FOLDS == fold
            others = z[trusted & ~judged]
            variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(others.T)))
            real = variances > 1e-9 * variances[-1]  # the rest are constraints, such as scores that sum to 0
            squares = ((z[judged] - others.mean(axis=0)) @ axes[:, real]) ** 2 / variances[real]
            found[:, judged] = np.sqrt([squares.sum(axis=1), squares[:, : max(1, real.sum() // 4)].sum(axis=1)])
        trusted = (found[0] <= _cut(found[0])) & (found[1] <= _cut(found[1]))
    distances = np.tile(np.where(np.isnan(replicates).any(axis=1), np.nan, np.inf), (2, 1))
    distances[:, finite] = found
    return Screening(title, distances[0], distances[1], (_cut(found[0]), _cut(found[1])))


def screen_all(
    widest: Mapping[tuple[str, str | None], LazyEvidence], done: Sequence[Evaluated]
) -> tuple[list[Screening], Floats]:
    """A screening of each statistic and scheme; and [2, rows] every limit without the flagged replicates."""
    screenings = {}
    for (statistic, scheme), evidence in widest.items():
        if len(evidence.fit.statistic.terms) > 1:
            title = phrase({"statistic": statistic, "scheme": scheme})
            screenings[evidence.bootstrap] = screen(evidence.replicates[0].T, title)
    if not screenings:
        raise InputError("screen=true needs a statistic with several terms, and a method that resamples.")
    limits = []
    for one in done:
        if one.cell.method.uses_replicates and one.evidence.bootstrap in screenings:
            kept = np.flatnonzero(~screenings[one.evidence.bootstrap].flagged[: one.evidence.B])
            limits.append(limits_from(one.cell, one.evidence.of_resamples(kept)))
        else:
            limits.append(np.full((2, len(one.cell.terms)), np.nan))
    return list(screenings.values()), np.hstack(limits)
