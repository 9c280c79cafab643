"""A cubic through a measure's values near its target, for `solve`."""

from typing import NamedTuple

import numpy as np
from scipy import special

from covsim.contracts import Floats, Numbers

SCORING_STEPS = 6


class Known(NamedTuple):
    """The measure at some places. With `shares_samples`, they saw the same experiments, as several B do."""

    places: Floats
    measured: Floats
    mcse: Floats
    counts: Numbers
    is_share: bool
    shares_samples: bool


class Excess(NamedTuple):
    """A fit less the target, and its error: as probits, or in the sd of one experiment."""

    gaps: Floats
    errors: Floats
    is_poor: bool  # the values lie further from it than chance would put them, and its errors are widened for that


def excess_over(target: float, known: Known, grid: Floats, centre: float, bend: float) -> Excess:
    """On the `grid`.

    Values near the `centre` say little of the curvature, so the higher terms have normal priors: each derivative is
    about `bend` times the one before. Their uncertainty stays in the error.
    """
    design, wanted = (np.vander(x - centre, 4, increasing=True) for x in (known.places, grid))
    observed, errors, goal = _on_its_scale(target, known)
    for _ in range(SCORING_STEPS if known.is_share else 1):
        line = np.linalg.pinv(design[:, :2] / errors[:, None])
        steepest = abs(line[1] @ (observed / errors)) + 2 * np.linalg.norm(line[1])
        prior = np.diag([0, 0, 2 / bend, 6 / bend**2])[2:] / steepest
        solver = np.linalg.pinv(np.vstack([design / errors[:, None], prior]))
        coefficients = solver[:, :-2] @ (observed / errors)
        misfit = np.square((observed - design @ coefficients) / errors).sum()
        if known.is_share:  # Fisher scoring, so that no weight depends on its own point's luck
            observed, errors = _as_probits(known, np.clip(design @ coefficients, -4, 4))

    influence = wanted @ solver
    variance = np.vecdot(influence, influence)
    if known.shares_samples:  # the larger of what it is with no correlation and with the most
        overlap = np.sqrt(np.minimum.outer(known.counts, known.counts) / np.maximum.outer(known.counts, known.counts))
        variance = np.maximum(variance, np.vecdot(influence[:, :-2] @ overlap, influence[:, :-2]))
    freedom = len(observed) - 2
    is_poor = freedom > 0 and misfit > special.chdtri(freedom, 0.001)
    if is_poor:
        variance *= misfit / freedom
    nearest = np.argmin(np.abs(observed - goal))
    unit = 1 if known.is_share else errors[nearest] * np.sqrt(known.counts[nearest])
    return Excess((wanted @ coefficients - goal) / unit, np.sqrt(variance) / unit, is_poor)


def _on_its_scale(target: float, known: Known) -> tuple[Floats, Floats, float]:
    """The values, their errors and the target: as probits for a share, and as logarithms where they are positive."""
    if known.is_share:
        start = special.ndtri((known.measured * known.counts + 0.5) / (known.counts + 1))
        return *_as_probits(known, start), special.ndtri(target)
    if target > 0 and (known.measured > 4 * known.mcse).all():
        return np.log(known.measured), known.mcse / known.measured, np.log(target)
    return known.measured, known.mcse, target


def _as_probits(known: Known, fitted: Floats) -> tuple[Floats, Floats]:
    """The shares and their errors, linearised about the `fitted` probits."""
    share, density = special.ndtr(fitted), np.exp(-(fitted**2) / 2) / np.sqrt(2 * np.pi)
    return fitted + (known.measured - share) / density, np.sqrt(share * (1 - share) / known.counts) / density
