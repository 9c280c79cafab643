"""Limits for a mixed model, whose groups' effects are predicted rather than estimated."""

from typing import ClassVar, cast

from covsim.bootstrap import ranks
from covsim.contracts import Evidence, Floats, Limits, Scheme, Setting, require
from covsim.contracts.estimands import GroupEffects
from covsim.methods.percentile import FromQuantiles, scheme_of
from covsim.methods.tails import both_tails, tail
from covsim.schemes.fitted import Parametric, WithDrawnSd
from covsim.statistics.mixed import MixedFit

_WITH_DRAWN_SD = WithDrawnSd()


class Predictive(FromQuantiles):
    """For a mixed model: a parametric bootstrap in which each resample draws the groups' sd from its likelihood.

    A fitted sd that is too small, or 0, would make the other intervals too short. The fit's `plausible_truths` says how
    each term's limits follow from the resamples.
    """

    constant_is_point: ClassVar[bool] = False
    knows_ranks: ClassVar[bool] = True

    def check(self, setting: Setting) -> None:
        require(isinstance(setting.statistic.estimand, GroupEffects), "predictive is for a mixed model")
        require(isinstance(scheme_of(setting), Parametric), "predictive needs the parametric scheme")

    def resampling(self, scheme: Scheme) -> Scheme:
        return _WITH_DRAWN_SD

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        values = cast(MixedFit, evidence.fit).plausible_truths(evidence.replicates, evidence.truths)
        low, high = ranks.quantile_of_defined(values, both_tails(levels), self.quantile_rule)
        return Limits(low, high, outermost=tail(levels))
