"""The bias-corrected and accelerated interval (Efron 1987), and its relatives BC and ABC."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import special

from covsim.bootstrap.evidence import Evidence
from covsim.bootstrap.rules import both_tails, outermost
from covsim.contracts import Floats, Limits, Method, Setting, require
from covsim.methods.percentile import FromQuantiles, scheme_of
from covsim.statistics.smooth import Smooth, SmoothFit


class CountsTies(FromQuantiles):
    ties: Literal["half", "strict", "below"] = "half"

    @property
    def tie_weight(self) -> float:
        """How much of a tie counts as below the estimate."""
        return {"strict": 0.0, "half": 0.5, "below": 1.0}[self.ties]


class Bc(CountsTies):
    """Percentile, corrected for the share of replicates below the estimate."""

    def check(self, setting: Setting) -> None:
        require(scheme_of(setting).nests, "the bias correction needs resamples that stand for samples of size n")

    def acceleration(self, evidence: Evidence) -> Floats:
        return np.zeros_like(evidence.estimate)

    def bias_correction(self, evidence: Evidence) -> Floats:
        below, tied, _ = evidence.tally
        return special.ndtri((below + self.tie_weight * tied) / evidence.defined)

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        z0, c = self.bias_correction(evidence), self.acceleration(evidence)
        z = z0 + special.ndtri(both_tails(levels))
        # Past the pole the formula turns back on itself; its limit there is the extreme replicate.
        p = np.where(1 - c * z > 0, special.ndtr(z0 + z / (1 - c * z)), z > 0)
        reasons = {
            "z0 is infinite: the estimate is not among its replicates": np.isinf(z0),
            "the jackknife is undefined": np.isnan(c),
        }
        low, high = evidence.quantile(p, self.quantile_rule)
        return Limits(low, high, reasons, outermost=outermost(p))


class Bca(Bc):
    """BC, also corrected for skewness by the jackknife's acceleration."""

    def check(self, setting: Setting) -> None:
        valid = scheme_of(setting).has_jackknife
        require(valid, "the jackknife's acceleration holds only for case, stratified and cluster resampling")

    def acceleration(self, evidence: Evidence) -> Floats:
        return evidence.fit.remember(("acceleration", evidence.bootstrap.scheme), lambda: self._skewness(evidence))

    def _skewness(self, evidence: Evidence) -> Floats:
        strata = evidence.bootstrap.scheme.strata(evidence.samples)
        jackknife = evidence.jackknife - evidence.estimate[..., None]
        if strata is None or jackknife.shape[-1] < strata.shape[-1]:  # groups of rows are already balanced
            d = jackknife.mean(axis=-1, keepdims=True) - jackknife
        else:
            d = _centred_within(jackknife, strata)
        largest = np.abs(d).max(axis=-1)
        d /= largest[..., None]  # cubes of very large or small numbers would leave the range of a float
        square = d * d
        c = np.einsum("eku,eku->ek", square, d) / (6 * square.sum(axis=-1) ** 1.5)
        return np.where(largest <= evidence.rounding, 0, c)


def _centred_within(jackknife: Floats, strata: NDArray[Any]) -> Floats:
    """Each stratum's jackknife about its own mean, scaled by (m - 1)/m for its size m."""
    rows = np.arange(jackknife[..., 0].size).reshape(*jackknife.shape[:2], 1)
    _, cells, sizes = np.unique(rows * (strata.max() + 1) + strata[:, None], return_inverse=True, return_counts=True)
    m = sizes[cells]
    means = np.bincount(cells.ravel(), jackknife.ravel())[cells] / m
    # A stratum of one is never really resampled, so it does not matter what its absence does.
    return np.where(m > 1, (means - jackknife) * (m - 1) / m, 0)


class Abc(Method):
    """The analytic approximation to BCa (DiCiccio and Efron 1992); it resamples nothing."""

    def check(self, setting: Setting) -> None:
        smooth = isinstance(setting.statistic, Smooth) and not setting.statistic.uses_groups
        require(smooth, "abc needs a smooth function of the means of one sample")

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        fit = evidence.fit
        assert isinstance(fit, SmoothFit)
        n, statistic, influence = fit.samples.n, fit.statistic, fit.influence
        centred = [feature - mean for feature, mean in zip(fit.features, fit.means, strict=True)]

        def moved(direction: list[Floats], by: Any) -> list[Floats]:
            return [mean + by * step for mean, step in zip(fit.means, direction, strict=True)]

        def curvature(direction: list[Floats], h: float) -> Any:
            # The gradient is exact, so one difference of it gives the second derivative.
            ahead, behind = (statistic.gradient(moved(direction, by), fit.frame) for by in (h, -h))
            return sum((a - b) * step for a, b, step in zip(ahead, behind, direction, strict=True)) / (2 * h)

        sigma = np.sqrt(np.vecdot(influence, influence))[:, None] / n
        scaled = influence / (n * sigma)
        acceleration = np.vecdot(scaled * scaled, scaled)[:, None] / 6
        bias = curvature(centred, 1e-4 / n).sum(axis=-1, keepdims=True) / (2 * n**2)
        # The least favourable direction, along which one unit moves the estimate by one standard error.
        direction = [np.vecdot(feature, scaled)[:, None] / n for feature in centred]
        z0 = acceleration - bias / sigma + curvature(direction, 1e-4) / (2 * sigma)
        z = z0 + special.ndtri(both_tails(levels))
        # No resample lies out there, so a variance may turn negative; the limit is then NaN, and fails.
        limits = fit.at(moved(direction, z / (1 - acceleration * z) ** 2), replace(fit.frame, strict=True))
        low, high = np.where(sigma <= evidence.rounding, evidence.estimate, limits)
        return Limits(low, high)
