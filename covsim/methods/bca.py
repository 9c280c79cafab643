"""The bias-corrected and accelerated interval (Efron 1987), and its relative BC.

Equations are those of Efron and Tibshirani (1993).
"""

from typing import Literal

import numpy as np
from scipy import special

from covsim.contracts import Evidence, Floats, Limits, Numbers, Setting, require
from covsim.methods.percentile import FromQuantiles, scheme_of
from covsim.methods.tails import both_tails, outermost


class CountsTies(FromQuantiles):
    """A method that counts the replicates below the estimate."""

    ties: Literal["half", "strict", "below"] = "half"

    @property
    def tie_weight(self) -> float:
        """How much of a tie counts as below the estimate."""
        return {"strict": 0.0, "half": 0.5, "below": 1.0}[self.ties]


class Bc(CountsTies):
    """Percentile, corrected for the share of replicates below the estimate."""

    def check(self, setting: Setting) -> None:
        require(scheme_of(setting).nests, "the bias correction needs resamples that stand for samples of size n")

    def bias_correction(self, evidence: Evidence) -> Floats:
        """[E, K] z0, the normal quantile of the share of replicates below the estimate: equation (14.14)."""
        below, tied, _ = evidence.tally
        return special.ndtri((below + self.tie_weight * tied) / evidence.defined)

    def acceleration(self, evidence: Evidence) -> Floats:
        """[E, K] BC has none."""
        return np.zeros_like(evidence.estimate)

    def areas(self, z0: Floats, acceleration: Floats, levels: Floats) -> Floats:
        """[2, L, E, K] Phi(z0 + (z0 + z) / (1 - acceleration (z0 + z))): equation (14.10)."""
        shifted = z0 + special.ndtri(both_tails(levels))
        denominator = 1 - acceleration * shifted
        # Past the pole the formula turns back on itself; its limit there is the extreme replicate.
        return np.where(denominator > 0, special.ndtr(z0 + shifted / denominator), shifted > 0)

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        """Percentile at the corrected `areas`."""
        z0 = self.bias_correction(evidence)
        acceleration = self.acceleration(evidence)
        areas = self.areas(z0, acceleration, levels)
        low, high = evidence.quantile(areas, self.quantile_rule)
        reasons = {
            "z0 is infinite: the estimate is not among its replicates": np.isinf(z0),
            "the jackknife is undefined": np.isnan(acceleration),
        }
        return Limits(low, high, reasons, outermost=outermost(areas))


class Bca(Bc):
    """BC, also corrected for skewness by the jackknife's acceleration."""

    def check(self, setting: Setting) -> None:
        has_jackknife = scheme_of(setting).has_jackknife
        require(has_jackknife, "the jackknife's acceleration holds only for case, stratified and cluster resampling")

    def acceleration(self, evidence: Evidence) -> Floats:
        """[E, K] from the jackknife; it is the same for every B and level."""
        return evidence.fit.remember(("acceleration", evidence.scheme), lambda: jackknife_acceleration(evidence))


def jackknife_acceleration(evidence: Evidence) -> Floats:
    """sum(d^3) / (6 sum(d^2)^1.5), where d is the jackknife's mean less each of its values: equation (14.15)."""
    strata = evidence.scheme.strata(evidence.samples)
    jackknife = evidence.jackknife - evidence.estimate[..., None]
    # A jackknife over groups of rows has them balanced over the strata already.
    if strata is None or jackknife.shape[-1] < strata.shape[-1]:
        d = jackknife.mean(axis=-1, keepdims=True) - jackknife
    else:
        d = _differences_within(jackknife, strata)
    largest = np.abs(d).max(axis=-1)
    d /= largest[..., None]  # cubes of very large or small numbers would leave the range of a float
    squares = d * d
    sum_of_cubes = np.einsum("eku,eku->ek", squares, d)
    acceleration = sum_of_cubes / (6 * squares.sum(axis=-1) ** 1.5)
    return np.where(largest <= evidence.rounding, 0, acceleration)


def _differences_within(jackknife: Floats, strata: Numbers) -> Floats:
    """Each stratum's mean less its values, times (m - 1)/m for its size m (Efron and Tibshirani, equation 15.36)."""
    experiments, terms = jackknife.shape[:2]
    rows = np.arange(experiments * terms).reshape(experiments, terms, 1)
    _, pools, sizes = np.unique(rows * (strata.max() + 1) + strata[:, None], return_inverse=True, return_counts=True)
    m = sizes[pools]
    means = np.bincount(pools.ravel(), jackknife.ravel())[pools] / m
    # A stratum of one is never really resampled, so it does not matter what its absence does.
    return np.where(m > 1, (means - jackknife) * (m - 1) / m, 0)
