"""Intervals that hold for many terms at once, and the confidence sets for ranks that follow from them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from covsim import kernels
from covsim.bootstrap import ranks
from covsim.bootstrap.evidence import Evidence
from covsim.contracts import Floats, Limits, Setting, require
from covsim.methods.percentile import FromQuantiles


def is_of_family(term: str) -> bool:
    """As `effect[7]` is, but not a contrast such as `arm[T.b]`."""
    return term.endswith("]") and "[T." not in term


def _families(terms: Sequence[str]) -> dict[str, list[int]]:
    """Terms such as `score[3]` by their name; those without a bracket together."""
    families = defaultdict(list)
    for k, term in enumerate(terms):
        families[term.partition("[")[0] if is_of_family(term) else ""].append(k)
    return families


class Simultaneous(FromQuantiles):
    """Each family of terms covered as a whole; but each `rank[...]` on its own, unless `joint`.

    The ranks' sets are those of Mogstad, Romano, Shaikh and Wilhelm (2024), from the differences of `score[...]`.
    """

    constant_is_point: ClassVar[bool] = False  # a rank that never moved may still be uncertain
    knows_ranks: ClassVar[bool] = True
    joint: bool = False

    def check(self, setting: Setting) -> None:
        require(len(setting.statistic.terms) > 1, "simultaneous needs a statistic with several terms")

    def _critical(self, largest: Floats, levels: Floats) -> Floats:
        """[L, H] quantiles of `largest[B, H]`."""
        ordered = np.sort(largest.T)[None]
        return ranks.quantile(ordered, np.full(ordered.shape[:2], len(largest)), levels, self.quantile_rule)[:, 0]

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        terms = evidence.fit.statistic.terms
        families = _families(terms)
        units = {name: [terms[k].partition("[")[2] for k in families.get(name, [])] for name in ("score", "rank")}
        is_ranked = bool(units["rank"]) and units["rank"] == units["score"]
        low, high = np.full((2, len(levels), *evidence.estimate.shape), np.nan)
        for e, (estimate, replicates) in enumerate(zip(evidence.estimate, evidence.replicates, strict=True)):
            for name, members in families.items():
                read = families["score"] if name == "rank" and is_ranked else members
                errors = (replicates[read] - estimate[read, None]).T
                errors = np.ascontiguousarray(errors[np.isfinite(errors).all(axis=1)])
                if len(errors) < max(2, evidence.B / 2):
                    continue
                if read is members:
                    se = errors.std(axis=0, ddof=1)
                    margin = se * self._critical(
                        np.where(se > 0, np.abs(errors) / se, 0).max(axis=1, keepdims=True), levels
                    )
                    low[:, e, members], high[:, e, members] = estimate[members] - margin, estimate[members] + margin
                else:
                    # Rank 1 may be the highest score or the lowest.
                    sign = 1 if np.cov(estimate[read], estimate[members])[0, 1] <= 0 else -1
                    low[:, e, members], high[:, e, members] = self._rank_sets(sign * estimate[read], errors, levels)
        return Limits(low, high, outermost=1 - levels)

    def _rank_sets(self, scores: Floats, errors: Floats, levels: Floats) -> tuple[Floats, Floats]:
        covariance = np.cov(errors.T)
        se = np.sqrt(np.maximum(np.add.outer(*2 * [np.diag(covariance)]) - 2 * covariance, 0))
        largest = kernels.reductions.largest_differences(errors, np.where(se > 0, 1 / se, 0))
        critical = self._critical(largest.max(axis=1, keepdims=True) if self.joint else largest, levels)
        lead, margin = np.subtract.outer(scores, scores), critical[..., None] * se
        # A unit ranks behind all that are surely better, and ahead of all that are surely worse.
        return 1 + (lead < -margin).sum(axis=2), len(scores) - (lead > margin).sum(axis=2)
