"""The approximate bootstrap confidence interval, as Davison and Hinkley (1997) give it in section 5.4.2."""

from dataclasses import replace
from typing import cast

import numpy as np
from scipy import special

from covsim.contracts import Evidence, Floats, Limits, Method, Real, Setting, require
from covsim.methods.tails import both_tails
from covsim.statistics.smooth import SmoothFit

STEP = 1e-4  # of the numerical derivative


class Abc(Method):
    """The analytic approximation to BCa (DiCiccio and Efron 1992); it resamples nothing."""

    def check(self, setting: Setting) -> None:
        is_smooth = setting.statistic.is_smooth and not setting.statistic.uses_groups
        require(is_smooth, "abc needs a smooth function of the means of one sample")

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        """The statistic at (z0 + z) / (1 - acceleration (z0 + z))^2 along the least favourable direction."""
        fit, n = cast(SmoothFit, evidence.fit), evidence.samples.n
        centred = [feature - mean for feature, mean in zip(fit.features, fit.means, strict=True)]
        se = np.sqrt(np.vecdot(fit.influence, fit.influence))[:, None] / n
        scaled = fit.influence / (n * se)
        # Along the least favourable direction, one unit moves the estimate by one standard error.
        direction = [np.vecdot(feature, scaled)[:, None] / n for feature in centred]

        acceleration = np.vecdot(scaled * scaled, scaled)[:, None] / 6
        bias = _second_derivative(fit, centred, STEP / n).sum(axis=-1, keepdims=True) / (2 * n**2)
        curvature = _second_derivative(fit, direction, STEP) / (2 * se)
        z0 = acceleration + curvature - bias / se

        shifted = z0 + special.ndtri(both_tails(levels))
        distance = shifted / (1 - acceleration * shifted) ** 2
        # No resample lies out there, so a variance may turn negative; the limit is then NaN, and fails.
        limits = fit.at(_moved(fit, direction, distance), replace(fit.frame, strict=True))
        low, high = np.where(se <= evidence.rounding, evidence.estimate, limits)
        return Limits(low, high)


def _moved(fit: SmoothFit, direction: list[Floats], distance: Real) -> list[Floats]:
    """The sample's means, moved along a direction."""
    return [mean + distance * step for mean, step in zip(fit.means, direction, strict=True)]


def _second_derivative(fit: SmoothFit, direction: list[Floats], step: float) -> Floats:
    """Of the statistic along a direction. The gradient is exact, so one difference of it is enough."""
    ahead = fit.statistic.gradient(_moved(fit, direction, step), fit.frame)
    behind = fit.statistic.gradient(_moved(fit, direction, -step), fit.frame)
    changes = [(after - before) * along for after, before, along in zip(ahead, behind, direction, strict=True)]
    return np.sum(changes, axis=0) / (2 * step)
