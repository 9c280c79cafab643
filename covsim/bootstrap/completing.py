"""From the outcomes that a method gave to those that are stored: Wald's limits, an open end, and what is wrong."""

from collections.abc import Mapping

import numpy as np
from scipy import special

from covsim.contracts import Columns, Floats, Mask, Question, Side
from covsim.contracts.outcomes import LIMITS

Faults = list[tuple[str, Mask]]  # reasons for failing, in their order of precedence
REVERSED = "the limits are reversed"
P_SLACK = 1e-9  # a sum of chances may pass 1 by rounding


def complete(
    arrays: Columns, absent: Mapping[str, Mask], question: Question, rounding: Floats, centre: Floats | None = None
) -> Faults:
    """Fill in `arrays`, and return their faults. `centre` serves as the estimate of one that gives only its `se`.

    Each experiment is judged by what it gave itself, so that its batch makes no difference.
    """

    def given(name: str) -> Mask:
        return ~absent.get(name, np.array(False)) if name in arrays else np.array(False)

    faults: Faults = []
    if "p" in arrays:
        p = arrays["p"]
        faults.append(("p is NaN", given("p") & np.isnan(p)))
        faults.append(("p is not between 0 and 1", (p < -P_SLACK) | (p > 1 + P_SLACK)))
    if "se" in arrays:
        faults.append(("the se is negative", arrays["se"] < 0))

    has_limits = given("low")
    is_wald = given("se") & ~has_limits & (given("estimate") | (centre is not None))
    if "estimate" in arrays:
        is_needed = given("estimate") & (is_wald | ~(has_limits | given("p")))
        faults.append(("the estimate is not finite", is_needed & ~np.isfinite(arrays["estimate"])))
    if is_wald.any():
        estimate = np.where(given("estimate"), arrays.get("estimate", np.nan), np.nan if centre is None else centre)
        df = np.where(given("df"), arrays.get("df", np.inf), np.inf)
        faults.append(("the se is not finite", is_wald & ~np.isfinite(arrays["se"])))
        faults.append(("df is not positive", is_wald & ~(df > 0)))
        margin = _critical(question.two_sided_levels, df) * arrays["se"]
        for name, limit in zip(LIMITS, (estimate - margin, estimate + margin), strict=True):
            arrays[name] = np.where(is_wald, limit, arrays.get(name, np.nan))
    if "low" in arrays:
        has_limits = has_limits | is_wald
        open_one_end(arrays, question.side, has_limits)
        low, high = arrays["low"], arrays["high"]
        faults.append(("a limit is NaN", has_limits & (np.isnan(low) | np.isnan(high))))
        faults.append((REVERSED, low - high > rounding))
    return faults


def _critical(levels: Floats, df: Floats) -> Floats:
    """Student's quantile, which costs far more than the normal one."""
    upper = (1 + levels) / 2
    if np.isinf(df).all():
        return special.ndtri(upper)
    distinct, places = np.unique(df, return_inverse=True)
    return special.stdtrit(distinct, upper[:, 0])[np.arange(len(upper))[:, None, None], places]


def open_one_end(arrays: Columns, side: Side, where: Mask) -> None:
    """Of a one-sided interval."""
    if side != "two":
        name, end = ("high", np.inf) if side == "lower" else ("low", -np.inf)
        arrays[name] = np.where(where, end, arrays[name])
