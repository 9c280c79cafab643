"""Intervals that ask something of each resample: its standard error, or its own bootstrap."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from covsim.bootstrap import ranks
from covsim.bootstrap.evidence import Evidence
from covsim.bootstrap.rules import both_tails, outermost, tail
from covsim.contracts import Floats, Limits, Setting, require
from covsim.contracts.fit import Inner
from covsim.methods.bca import CountsTies
from covsim.methods.classical import ChoosesErrors
from covsim.methods.percentile import FromQuantiles, scheme_of

MOST_INNER = 10**6


def require_nesting(setting: Setting, kind: str) -> None:
    require(scheme_of(setting).nests, f"{kind} needs resamples that stand for samples of size n")


def _quantiles(values: Floats, p: Floats, rule: ranks.QuantileRule) -> tuple[Floats, NDArray[np.bool_]]:
    """The quantiles of the defined `values[E, K, B]`, and whether too few of them are defined."""
    defined = values.shape[-1] - np.isnan(values).sum(axis=-1)
    return ranks.quantile(np.sort(values, axis=-1), defined, p, rule), 2 * defined < values.shape[-1]


class Studentized(FromQuantiles, ChoosesErrors):
    """The bootstrap-t. Errors are analytic where there are any, unless `se: inner`; else from `inner` resamples."""

    inner: int = Field(99, ge=2, le=MOST_INNER)
    se: Literal["auto", "inner"] = "auto"

    def check(self, setting: Setting) -> None:
        super().check(setting)
        require_nesting(setting, "studentized")

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        analytic = self.se == "auto" and (self.errors is not None or evidence.has_analytic_se)
        se, replicate_se = evidence.standard_errors(None if analytic else self.inner, self.errors)
        error = evidence.replicates - evidence.estimate[..., None]
        ratios = np.where((error == 0) & (replicate_se == 0), 0, error / replicate_se)
        (low, high), too_few = _quantiles(ratios, both_tails(levels), self.quantile_rule)
        reasons = {"fewer than half of the studentized replicates are defined": too_few}
        if analytic:
            errors = self.errors or evidence.bootstrap.scheme.usual_errors(evidence.samples)
            reasons = {**evidence.fit.with_errors(errors).why_no_se, **reasons}
        return Limits(evidence.estimate - se * high, evidence.estimate - se * low, reasons, outermost=tail(levels))


class Double(CountsTies):
    """Percentile, at tail areas that `inner` resamples of each resample calibrate."""

    inner: int = Field(999, ge=1, le=MOST_INNER)

    def check(self, setting: Setting) -> None:
        require_nesting(setting, "double")

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        read = int(tail(levels).max() * (evidence.B + 1)) + 3
        shares = evidence.inner_shares(Inner(self.inner, self.tie_weight, read))
        shares[np.isnan(evidence.replicates)] = np.nan
        calibrated, too_few = _quantiles(shares, both_tails(levels), self.quantile_rule)
        low, high = evidence.quantile(calibrated, self.quantile_rule)
        reasons = {"fewer than half of the inner bootstraps are defined": too_few}
        # A share of 0 says only that the tail lies beyond what the inner resamples can see.
        reached = np.maximum(outermost(calibrated), 1 / (self.inner + 1))
        return Limits(low, high, reasons, outermost=np.minimum(reached, tail(levels)))
