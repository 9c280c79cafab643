"""The wild cluster bootstrap with the null imposed (Cameron, Gelbach and Miller 2008).

Least squares is linear in the errors, so a resample needs only sums over each cluster, and no refit (Roodman,
MacKinnon, Nielsen and Webb 2019).
"""

from functools import lru_cache
from typing import Literal, cast

import numpy as np

from covsim.contracts import Evidence, Floats, Numbers, Outcomes, Question, Setting, require
from covsim.contracts.estimands import Coefficients
from covsim.methods.tails import toward
from covsim.methods.tests import Test, monte_carlo_p, with_slack
from covsim.schemes.residuals import wild_factors
from covsim.statistics.linear_fits import OlsFit
from covsim.streams import Streams

MOST_LISTED = 20  # clusters whose signs are ever enumerated
AT_ONCE = 2**20  # factors held at once


class WildCluster(Test):
    """For least squares: the cluster-robust t, against resamples around the fit that has the null value.

    With Rademacher's weights and no more than B ways to choose the clusters' signs, it takes them all.
    """

    weights: Literal["rademacher", "webb"] = "rademacher"

    @property
    def uses_B(self) -> bool:
        return True

    def check(self, setting: Setting) -> None:
        estimand = setting.statistic.estimand
        require(isinstance(estimand, Coefficients) and estimand.link == "identity", "wild_cluster is for ols")
        require(setting.example.design.cluster, "wild_cluster needs a population with clusters")

    def test(self, evidence: Evidence, distance: Floats, question: Question) -> Outcomes:
        fit, samples = cast(OlsFit, evidence.fit), evidence.samples
        places = list(range(distance.shape[1]) if question.places is None else question.places)
        streams = samples.streams.child("wild cluster")
        p = np.full(distance.shape, np.nan)
        is_alone = np.zeros((len(samples), 1), dtype=bool)
        for e, labels in enumerate(samples.columns[cast(str, samples.design.cluster)]):
            clusters = np.unique(labels, return_inverse=True)[1]
            is_alone[e] = not clusters.any()
            if is_alone[e] or not np.isfinite(distance[e, places]).any():
                continue
            tests = [_Restricted(fit.z[e], fit.back[e, k], fit.residuals[e], distance[e, k], clusters) for k in places]
            p[e, places] = self._p_values(tests, streams[e : e + 1], evidence.B, question)
        return Outcomes(reasons={"there is one cluster": is_alone, **fit.with_errors("cluster").why_no_se}, p=p)

    def _p_values(self, tests: list[_Restricted], stream: Streams, B: int, question: Question) -> Floats:
        """A resample counts only if it lies beyond the sample, as in Stata's boottest."""
        count = len(tests[0].scores)
        is_enumerated = self.weights == "rademacher" and count <= MOST_LISTED and 2**count <= B
        step = max(AT_ONCE // count // 64, 1) * 64
        observed = with_slack(toward(np.array([test.t(np.ones((1, count))) for test in tests]), question.side), 1)
        beyond = np.zeros(len(tests))
        for start in [0] if is_enumerated else range(0, B, step):
            if is_enumerated:
                factors = _every_sign(count)
            else:
                (factors,) = wild_factors(self.weights, stream, range(start, min(start + step, B)), count)
            beyond += (toward(np.array([test.t(factors) for test in tests]), question.side) > observed).sum(axis=1)
        p = beyond / 2**count if is_enumerated else monte_carlo_p(beyond, B)
        return np.where(np.isnan(observed[:, 0]), np.nan, p)


class _Restricted:
    """One coefficient's test. The design `z[n, P]` has z'z = n I, and `back[P]` gives the coefficient from its own."""

    def __init__(self, z: Floats, back: Floats, residuals: Floats, distance: float, clusters: Numbers) -> None:
        influence = z @ back / len(z)  # of each response on the coefficient
        restricted = residuals + influence * (distance / (influence @ influence))  # the residuals under the null
        order = np.argsort(clusters, kind="stable")
        firsts = np.flatnonzero(np.diff(clusters[order], prepend=-1))
        self.scores = np.bincount(clusters, influence * restricted)  # [G]
        self.moves = np.add.reduceat((z * restricted[:, None])[order], firsts) / len(z)  # [G, P] of the fit, by each
        self.effects = np.add.reduceat((z * influence[:, None])[order], firsts)  # [G, P] of such a move, on each score

    def t(self, factors: Floats) -> Floats:
        """[B] for the `factors[B, G]`. The usual small-sample factor would be the same in all, so it is left out."""
        scores = factors * self.scores - (factors @ self.moves) @ self.effects.T
        return (factors @ self.scores) / np.sqrt(np.einsum("bg,bg->b", scores, scores))


@lru_cache(maxsize=4)
def _every_sign(count: int) -> Floats:
    return 1.0 - 2 * ((np.arange(2**count)[:, None] >> np.arange(count)) & 1)
