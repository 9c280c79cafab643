"""Intervals that hold for many terms at once, and the confidence sets for ranks that follow from them."""

from typing import ClassVar

import numpy as np

from covsim import kernels
from covsim.bootstrap import ranks
from covsim.contracts import Evidence, Floats, Limits, Numbers, Question, Setting, Side, require
from covsim.contracts.terms import families, member_of
from covsim.methods.percentile import FromQuantiles
from covsim.methods.tails import toward


class Simultaneous(FromQuantiles):
    """Each family of terms covered as a whole; but each `rank[...]` on its own, unless `joint`.

    The ranks' sets are those of Mogstad, Romano, Shaikh and Wilhelm (2024), from the differences of `score[...]`.
    """

    constant_is_point: ClassVar[bool] = False  # a rank that never moved may still be uncertain
    knows_ranks: ClassVar[bool] = True
    joint: bool = False

    def check(self, setting: Setting) -> None:
        require(len(setting.statistic.terms) > 1, "simultaneous needs a statistic with several terms")

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        return self.answer(evidence, Question(levels))

    def answer(self, evidence: Evidence, question: Question) -> Limits:
        """It is not equal-tailed: one side takes the largest error in its own direction."""
        levels, side = question.levels, question.side
        terms = evidence.fit.statistic.terms
        by_family = families(terms)
        scores, ranked = by_family.get("score", []), by_family.get("rank", [])
        ranks_follow_scores = [member_of(terms[k]) for k in ranked] == [member_of(terms[k]) for k in scores]
        limits = np.full((2, len(levels), *evidence.estimate.shape), np.nan)
        for e, (estimate, replicates) in enumerate(zip(evidence.estimate, evidence.replicates, strict=True)):
            for family, members in by_family.items():
                are_ranks = family == "rank" and ranks_follow_scores
                errors = _complete_errors(estimate, replicates, scores if are_ranks else members)
                if len(errors) < max(2, evidence.B / 2):
                    continue
                if are_ranks:
                    # Rank 1 may be the highest score or the lowest.
                    sign = 1 if np.cov(estimate[scores], estimate[members])[0, 1] <= 0 else -1
                    limits[:, :, e, members] = self._rank_sets(sign * estimate[scores], sign * errors, levels, side)
                else:
                    limits[:, :, e, members] = self._bands(estimate[members], errors, levels, side)
        return Limits(limits[0], limits[1], outermost=1 - levels)

    def _critical(self, largest: Floats, levels: Floats) -> Floats:
        """[L, H] quantiles of `largest[B, H]`."""
        ordered = np.sort(largest.T)[None]
        return ranks.quantile(ordered, len(largest), levels, self.quantile_rule)[:, 0]

    def _bands(self, estimate: Floats, errors: Floats, levels: Floats, side: Side) -> tuple[Floats, Floats]:
        """t -+ q sd(t*), where q is the level's quantile of the largest standardised error."""
        se = errors.std(axis=0, ddof=1)
        largest = np.where(se > 0, toward(errors, side) / se, 0).max(axis=1, keepdims=True)
        margin = se * self._critical(largest, levels)
        return estimate - margin, estimate + margin

    def _rank_sets(self, scores: Floats, errors: Floats, levels: Floats, side: Side) -> tuple[Numbers, Numbers]:
        """A unit ranks behind all that are surely better, and ahead of all that are surely worse."""
        covariance = np.cov(errors.T)
        variances = np.diag(covariance)
        se_of_differences = np.sqrt(np.maximum(np.add.outer(variances, variances) - 2 * covariance, 0))
        scales = np.where(se_of_differences > 0, 1 / se_of_differences, 0)
        # A rank's lower limit is wrong if its unit's score was taken for too low.
        largest = kernels.reductions.largest_differences(errors, scales, {"two": 0, "lower": -1, "upper": 1}[side])
        if self.joint:
            largest = largest.max(axis=1, keepdims=True)
        margins = self._critical(largest, levels)[..., None] * se_of_differences
        leads = np.subtract.outer(scores, scores)
        return 1 + (leads < -margins).sum(axis=2), len(scores) - (leads > margins).sum(axis=2)


def _complete_errors(estimate: Floats, replicates: Floats, members: list[int]) -> Floats:
    """[B, members] t* - t, for the resamples in which all of these terms are finite."""
    errors = (replicates[members] - estimate[members, None]).T
    return np.ascontiguousarray(errors[np.isfinite(errors).all(axis=1)])
