"""Labels, and the scores that a classifier gives them."""

import numpy as np
from pydantic import Field
from scipy import special

from covsim.contracts import Bounds, Columns, Law, Population, Statistic, Truth
from covsim.contracts.estimands import AreaUnderCurve, FScore
from covsim.populations.distributions import Bernoulli


class Classifier(Population):
    """Columns `label`, which is 1 with the chance `prevalence`, and `score`, between 0 and 1.

    The score's logit is normal: with sd 1 for zeros and sd `spread` for ones, about means that lie equally far from 0,
    and so far apart that the area under the ROC curve is `auc`.
    """

    prevalence: float = Field(0.3, gt=0, lt=1)
    auc: float = Field(0.8, gt=0, lt=1)
    spread: float = Field(1, gt=0, le=4)  # with more, scores would round to 1 and tie

    @property
    def _mean_of_ones(self) -> float:
        return special.ndtri(self.auc) * np.hypot(1, self.spread) / 2

    def draw(self, rng: np.random.Generator, experiments: int, n: int) -> Columns:
        is_one = rng.random((experiments, n)) < self.prevalence
        noise = rng.standard_normal((experiments, n))
        logits = np.where(is_one, self._mean_of_ones + self.spread * noise, noise - self._mean_of_ones)
        return {"label": is_one.astype(float), "score": special.expit(logits)}

    def law(self, column: str) -> Law | None:
        return Bernoulli(p=self.prevalence).marginal if column == "label" else None

    def support(self, column: str) -> Bounds:
        return (0, 1)

    def known(self, statistic: Statistic) -> Truth | None:
        estimand = statistic.estimand
        if estimand.columns != ("label", "score"):
            return None
        if isinstance(estimand, AreaUnderCurve):
            return Truth(np.array([self.auc]))
        if not isinstance(estimand, FScore):
            return None
        cut = special.logit(np.clip(estimand.threshold, 0, 1))
        found = self.prevalence * special.ndtr((self._mean_of_ones - cut) / self.spread)
        mistaken = (1 - self.prevalence) * special.ndtr(-self._mean_of_ones - cut)
        return Truth(np.array([2 * found / (self.prevalence + found + mistaken)]))
