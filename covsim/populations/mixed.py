"""Groups whose effects are drawn anew in every experiment."""

from typing import ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat
from scipy import special

from covsim.contracts import Columns, Design, DrawnTruth, Population, Statistic, Truth, require
from covsim.contracts.estimands import MixedTerms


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
        x = rng.standard_normal(shape)
        effect = self.sd * rng.standard_normal((experiments, self.groups))[:, group]
        chance = special.expit(self.intercept + self.slope * x + self.treatment * (group % 2) + effect)
        fixed = {"group": np.broadcast_to(group + 1.0, shape), "treated": np.broadcast_to(1.0 * (group % 2), shape)}
        return fixed | {"x": x, "effect": effect, "y": (rng.random(shape) < chance).astype(float)}

    def known(self, statistic: Statistic) -> Truth | None:
        estimand = statistic.estimand
        if not isinstance(estimand, MixedTerms):
            return None
        values = {"Intercept": self.intercept, "x": self.slope, "treated": self.treatment}
        in_force = {name for name, value in values.items() if value}
        has_the_columns = estimand.group == "group" and estimand.response == "y" and estimand.is_plain
        has_the_terms = in_force <= set(estimand.coefficients) <= set(values)
        require(has_the_columns and has_the_terms, "the truth is known for y ~ x + treated, by group")
        coefficients = [values[term] for term in estimand.coefficients]
        return Truth(np.array([*coefficients, self.sd, *np.zeros(self.groups)]), is_drawn=True)

    def drawn_truth(self, columns: Columns) -> DrawnTruth | None:
        """The first rows hold one of each group."""
        if self.outgrew_its_truth:
            return None
        terms = tuple(f"effect[{group + 1}]" for group in range(self.groups))
        return DrawnTruth(terms, columns["effect"][:, : self.groups])
