"""Intervals read straight off the replicates. See Davison and Hinkley (1997), chapter 5."""

import numpy as np
from scipy import special

from covsim.bootstrap.evidence import Evidence
from covsim.bootstrap.ranks import QuantileRule
from covsim.bootstrap.rules import both_tails, tail
from covsim.contracts import Floats, Limits, Method, Scheme, Setting, require


class Resampling(Method):
    @property
    def uses_replicates(self) -> bool:
        return True


class FromQuantiles(Resampling):
    quantile_rule: QuantileRule = "weibull"


def scheme_of(setting: Setting) -> Scheme:
    assert setting.scheme is not None
    return setting.scheme


class Normal(Resampling):
    """The estimate plus and minus z bootstrap standard errors."""

    bias_correct: bool = False

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        centre = evidence.estimate - (evidence.bootstrap_bias if self.bias_correct else 0)
        return Limits(*(centre + special.ndtri(both_tails(levels)) * evidence.bootstrap_se))


class Percentile(FromQuantiles):
    """The replicates' quantiles."""

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        low, high = evidence.quantile(both_tails(levels), self.quantile_rule)
        return Limits(low, high, outermost=tail(levels))


class Basic(FromQuantiles):
    """The replicates' quantiles, reflected about the estimate."""

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        low, high = evidence.quantile(both_tails(levels), self.quantile_rule)
        return Limits(2 * evidence.estimate - high, 2 * evidence.estimate - low, outermost=tail(levels))


class Expanded(FromQuantiles):
    """Percentile, widened for the bootstrap's narrowness and for t in place of z (Hesterberg 2015)."""

    def check(self, setting: Setting) -> None:
        scheme = scheme_of(setting)
        strata = scheme.strata(setting.example)
        one_pool = scheme.has_jackknife and (strata is None or np.ptp(strata) == 0)
        require(one_pool, "expanded corrects for resampling one pool of n cases or clusters")

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        n = evidence.bootstrap.scheme.units(evidence.samples)
        widened = special.ndtr(np.sqrt(np.divide(n, n - 1)) * special.stdtrit(n - 1, both_tails(levels)))
        low, high = evidence.quantile(widened, self.quantile_rule)
        return Limits(low, high, outermost=widened[0])
