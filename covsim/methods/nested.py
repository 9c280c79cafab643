"""Intervals that ask something of each resample: its standard error, or its own bootstrap.

Equations are those of Davison and Hinkley (1997), whose section 5.6 has the double bootstrap.
"""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from covsim.bootstrap import ranks
from covsim.contracts import Evidence, Fit, Floats, Inner, Limits, Mask, Reasons, Setting, require
from covsim.methods.bca import CountsTies
from covsim.methods.classical import ChoosesErrors
from covsim.methods.percentile import FromQuantiles, Resampling, scheme_of
from covsim.methods.tails import both_tails, outermost, tail

MOST_INNER = 10**6


def require_nesting(setting: Setting, what: str) -> None:
    """Skip a scheme whose resamples cannot be resampled in turn."""
    require(scheme_of(setting).nests, f"{what} needs resamples that stand for samples of size n")


def _are_mostly_undefined(values: Floats) -> Mask:
    return 2 * np.isnan(values).sum(axis=-1) > values.shape[-1]


class Studentizing(Resampling, ChoosesErrors):
    """A method that divides each resample's error by its own standard error."""

    inner: int = Field(99, ge=2, le=MOST_INNER)
    se: Literal["auto", "inner"] = "auto"

    def check(self, setting: Setting) -> None:
        super().check(setting)
        require_nesting(setting, self.kind)

    def studentized(self, evidence: Evidence) -> tuple[Floats, Floats, Reasons]:
        """The estimate's se, [E, K, B] the ratios (t* - t) / se*, and why there may be none."""
        is_analytic = self.se == "auto" and (self.errors is not None or evidence.has_analytic_se)
        se, replicate_se = evidence.standard_errors(None if is_analytic else self.inner, self.errors)
        errors = evidence.replicates - evidence.estimate[..., None]
        ratios = np.where((errors == 0) & (replicate_se == 0), 0, errors / replicate_se)

        reasons: dict[str, Mask] = {}
        if is_analytic:
            kind = self.errors or evidence.scheme.usual_errors(evidence.samples)
            reasons.update(evidence.fit.with_errors(kind).why_no_se)
        reasons["fewer than half of the studentized replicates are defined"] = _are_mostly_undefined(ratios)
        return se, ratios, reasons


class Studentized(Studentizing, FromQuantiles):
    """The bootstrap-t. Errors are analytic where there are any, unless `se: inner`; else from `inner` resamples."""

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        """t - se T*(1 - a) and t - se T*(a), for the quantiles T* of (t* - t) / se*: equation (5.7)."""
        se, ratios, reasons = self.studentized(evidence)
        lower, upper = ranks.quantile_of_defined(ratios, both_tails(levels), self.quantile_rule)
        return Limits(evidence.estimate - se * upper, evidence.estimate - se * lower, reasons, outermost=tail(levels))


class Double(CountsTies):
    """Percentile, at tail areas that `inner` resamples of each resample calibrate."""

    needs_whole_B: ClassVar[bool] = True
    inner: int = Field(999, ge=1, le=MOST_INNER)

    def check(self, setting: Setting) -> None:
        require_nesting(setting, "double")

    def has_own_randomness(self, fit: Fit) -> bool:
        """A smooth statistic's resamples share their inner counts."""
        return fit.statistic.is_smooth

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        """Q(U(a)) and Q(U(1 - a)), for the quantiles U of each resample's share of inner replicates below t."""
        ranks_read = int(tail(levels).max() * (evidence.B + 1)) + 3
        shares = evidence.inner_shares(Inner(self.inner, self.tie_weight, ranks_read))
        shares[np.isnan(evidence.replicates)] = np.nan
        areas = ranks.quantile_of_defined(shares, both_tails(levels), self.quantile_rule)
        low, high = evidence.quantile(areas, self.quantile_rule)
        reasons = {"fewer than half of the inner bootstraps are defined": _are_mostly_undefined(shares)}
        # A share of 0 says only that the tail lies beyond what the inner resamples can see.
        reached = np.maximum(outermost(areas), 1 / (self.inner + 1))
        return Limits(low, high, reasons, outermost=np.minimum(reached, tail(levels)))
