"""Intervals read straight off the replicates. Equations are those of Davison and Hinkley (1997)."""

import numpy as np
from scipy import special

from covsim.contracts import Evidence, Floats, Limits, Method, QuantileRule, Scheme, Setting, require
from covsim.methods.tails import both_tails, tail


class Resampling(Method):
    """A method that reads the replicates."""

    @property
    def uses_replicates(self) -> bool:
        return True


class FromQuantiles(Resampling):
    """A method that reads quantiles, by any of NumPy's rules. The default takes the rank (B + 1) p."""

    quantile_rule: QuantileRule = "weibull"


def scheme_of(setting: Setting) -> Scheme:
    """The scheme, which a method that resamples always has."""
    assert setting.scheme is not None
    return setting.scheme


class Normal(Resampling):
    """The estimate plus and minus z bootstrap standard errors."""

    bias_correct: bool = False

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        """t + z(a) sd(t*) and t + z(1 - a) sd(t*); less the bootstrap's bias, it is equation (5.5)."""
        centre = evidence.estimate - evidence.bootstrap_bias if self.bias_correct else evidence.estimate
        low, high = centre + special.ndtri(both_tails(levels)) * evidence.bootstrap_se
        return Limits(low, high)


class Percentile(FromQuantiles):
    """The replicates' quantiles."""

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        """Q(a) and Q(1 - a): equation (5.18)."""
        low, high = evidence.quantile(both_tails(levels), self.quantile_rule)
        return Limits(low, high, outermost=tail(levels))


class Basic(FromQuantiles):
    """The replicates' quantiles, reflected about the estimate."""

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        """2t - Q(1 - a) and 2t - Q(a): equation (5.6)."""
        lower, upper = evidence.quantile(both_tails(levels), self.quantile_rule)
        return Limits(2 * evidence.estimate - upper, 2 * evidence.estimate - lower, outermost=tail(levels))


class Expanded(FromQuantiles):
    """Percentile, widened for the bootstrap's narrowness and for t in place of z (Hesterberg 2015)."""

    def check(self, setting: Setting) -> None:
        scheme = scheme_of(setting)
        strata = scheme.strata(setting.example)
        is_one_pool = scheme.has_jackknife and (strata is None or np.ptp(strata) == 0)
        require(is_one_pool, "expanded corrects for resampling one pool of n cases or clusters")

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        """Percentile at the areas Phi(sqrt(n / (n - 1)) T), for Student's quantiles T on n - 1 degrees of freedom."""
        n = evidence.scheme.units(evidence.samples)
        students = special.stdtrit(n - 1, both_tails(levels))
        areas = special.ndtr(np.sqrt(np.divide(n, n - 1)) * students)
        low, high = evidence.quantile(areas, self.quantile_rule)
        return Limits(low, high, outermost=areas[0])
