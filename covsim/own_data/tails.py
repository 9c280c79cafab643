"""Whether one bootstrap can give the limits that are asked of it: it needs variation, and enough resamples."""

import math

import numpy as np
import pandas as pd

from covsim.contracts import Floats, Samples, Scheme
from covsim.errors import InputError
from covsim.runner.evaluation import Evaluated
from covsim.study.settings import MOST_B

USUAL_B = 1999
IN_EACH_TAIL = 10  # replicates, at least, when B is left to covsim
# How far covsim raises B unasked, for a method that adjusts its tails.
MOST_UNASKED = 100_000  # B times terms
MOST_IF_CHEAP, MOST_ROWS_IF_CHEAP = 10**6, 10**8  # B, and B times n, for a built-in statistic of one term
SMALL_STRATA = 3  # rows or clusters in each, on average; a 95% interval would then cover 89%
MOST_ALONE = 0.1  # the share of rows that may be alone in their stratum


def _enough_for(tail: float, replicates: float = 1) -> int:
    """The least B that has that many replicates in a tail of this area, where rank (B + 1) p is read."""
    return math.ceil(replicates / tail * (1 - 1e-9)) - 1


def _rounded_up(B: int) -> int:
    return 1000 * math.ceil((B + 1) / 1000) - 1


def usual_B(levels: list[float]) -> int:
    """For when the user gives no B."""
    return min(max(USUAL_B, _rounded_up(_enough_for((1 - max(levels)) / 2, IN_EACH_TAIL))), MOST_B - 1)


def resamples_needed(done: Evaluated) -> Floats:
    """[K] the B that each term's limits need: 0 if they have enough, and infinite if none would do."""
    if done.outermost is None:
        return np.zeros(len(done.cell.terms))
    (defined,), B = done.evidence.defined, done.evidence.B
    needed = np.ceil((1 - 1e-9) / done.outermost[0] - 1)
    is_short = (needed > defined) & ~np.isnan(done.piece["low"][0])
    return np.where(is_short, np.ceil(needed * B / defined), 0)


def larger_B(done: Evaluated) -> int:
    """With room to spare, since an adjusted tail is itself estimated; 0 if none is needed or affordable."""
    needed = resamples_needed(done)
    most = MOST_UNASKED // len(needed)
    if len(needed) == 1 and not done.cell.statistic.is_user_code:
        most = max(most, min(MOST_IF_CHEAP, MOST_ROWS_IF_CHEAP // done.cell.source.n))
    wanted = needed[1.5 * needed <= most].max(initial=0)
    return _rounded_up(int(min(3 * wanted, most - 1))) if wanted else 0


def require_variation(scheme: Scheme, sample: Samples) -> None:
    """Refuse strata or groups so small that resampling within them would hide the sample's variation."""
    strata = scheme.strata(sample)
    if strata is None:
        return
    _, pools, sizes = np.unique(strata[0], return_inverse=True, return_counts=True)
    if len(sizes) == 1:
        return
    # Resampling m units among themselves shows (m - 1)/m of their variance.
    are_small = len(sizes) > 2 and sizes.mean() <= SMALL_STRATA
    if scheme.for_dependent_rows:
        if are_small:
            raise InputError(
                f"The strata hold only {sizes.mean():.2g} clusters on average, so resampling within them would miss "
                "much of the variation. Join small strata, or leave out strata=, which errs on the wide side."
            )
        return
    alone, group = int((sizes == 1).sum()), sample.design.group
    if group and np.unique(sample.columns[group], return_counts=True)[1].min() < 2:
        raise InputError(f"A group in {group!r} has one row, so its variation cannot be seen. Each needs at least 2.")
    if are_small or alone > MOST_ALONE * sample.n:
        what = f"{alone:,} of the {sample.n:,} rows are alone in their stratum and group"
        if not alone:
            what = f"The strata hold only {sizes.mean():.2g} rows on average"
        raise InputError(
            f"{what}, so resampling within them would miss much of the variation. For pairs or matched sets, "
            "name their column in cluster= instead of strata=; or else join small strata."
        )
    values = pd.DataFrame({name: sample.columns[name][0] for name in sample.measured})
    if (values.groupby(pools).nunique() <= 1).all(axis=None) and (values.nunique() > 1).any():
        raise InputError(
            "The rows within each stratum or group are all alike, so every resample would be the sample itself. "
            "Leave out strata=, or name that column in cluster=."
        )
