"""Groups whose effects are drawn anew in every experiment."""

from functools import partial
from typing import ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat
from scipy import special

from covsim.contracts import Columns, Design, Floats, Population, Samples, Statistic, Truth, require


class MixedModel(Population):
    """n rows dealt out to `groups`; y is 1 with log odds intercept + slope x + treatment treated + effect.

    x is standard normal, every second group is `treated`, and each group's `effect` is normal with the sd `sd`.
    """

    independent_rows: ClassVar[bool] = False
    groups: int = Field(50, ge=2, le=2000)
    sd: NonNegativeFloat = 1
    intercept: float = -0.5
    slope: float = 0.5
    treatment: float = 0.5

    @property
    def design(self) -> Design:
        return Design(cluster="group", strata="group")

    def draw(self, rng: np.random.Generator, experiments: int, n: int) -> Columns:
        require(n >= self.groups, "there must be at least one row for each group")
        group, shape = np.arange(n) % self.groups, (experiments, n)
        x, effect = rng.standard_normal(shape), self.sd * rng.standard_normal((experiments, self.groups))[:, group]
        chance = special.expit(self.intercept + self.slope * x + self.treatment * (group % 2) + effect)
        fixed = {"group": np.broadcast_to(group + 1.0, shape), "treated": np.broadcast_to(1.0 * (group % 2), shape)}
        return fixed | {"x": x, "effect": effect, "y": (rng.random(shape) < chance).astype(float)}

    def known(self, statistic: Statistic) -> Truth | None:
        if statistic.built_in_kind != "logistic_mixed":
            return None
        values = {"Intercept": self.intercept, "x": self.slope, "treated": self.treatment}
        design, fitted = statistic.design, statistic.terms[: -1 - self.groups]  # type: ignore[attr-defined]
        is_the_model = (
            (statistic.cluster_column, design.response) == ("group", "y")
            and getattr(statistic, "is_plain", False)
            and {name for name in values if values[name]} <= set(fitted) <= set(values)
        )
        require(is_the_model, "the truth is known for y ~ x + treated, by group")
        mean = np.array([*(values[term] for term in fitted), self.sd, *np.zeros(self.groups)])
        return Truth(mean, of_samples=partial(_with_drawn_effects, mean[: -self.groups], self.groups))


def _with_drawn_effects(parameters: Floats, groups: int, samples: Samples) -> Floats:
    return np.hstack([np.tile(parameters, (len(samples), 1)), samples.columns["effect"][:, :groups]])
