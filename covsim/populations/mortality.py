"""Heart-attack patients, each with an expected risk of death."""

from functools import cache
from importlib.resources import files

import numpy as np
from pydantic import Field, field_validator

from covsim.contracts import Columns, Design, Floats, Law, Population, Statistic, Truth
from covsim.contracts.estimands import ObservedOverExpected
from covsim.populations.laws import Atoms


@cache
def patient_risks() -> Floats:
    """The risks of the 913 patients in a table constructed to match Grunkemeier and Wu (2004)."""
    with files(__package__).joinpath("stemi_strata.csv").open() as file:
        strata = np.genfromtxt(file, delimiter=",", names=True)
    return np.repeat(strata["risk"], strata["patients"].astype(int))


class Mortality(Population):
    """Columns `died` and `risk`: a patient dies with probability `ratio` x risk, so O/E is `ratio`."""

    ratio: float = Field(1, ge=0)

    @field_validator("ratio")
    @classmethod
    def _gives_probabilities(cls, ratio: float) -> float:
        highest = patient_risks().max()
        if ratio * highest > 1:
            raise ValueError(f"times the highest risk, {highest}, it passes 1; the most is {1 / highest:.3f}")
        return ratio

    @property
    def design(self) -> Design:
        return Design(strata="risk")

    def draw(self, rng: np.random.Generator, experiments: int, n: int) -> Columns:
        risk = rng.choice(patient_risks(), (experiments, n))
        return {"died": (rng.random(risk.shape) < self.ratio * risk).astype(float), "risk": risk}

    def law(self, column: str) -> Law:
        if column == "risk":
            return Atoms(patient_risks())
        p = self.ratio * patient_risks().mean()
        return Atoms(np.array([0.0, 1.0]), np.array([1 - p, p]))

    def known(self, statistic: Statistic) -> Truth | None:
        if not isinstance(statistic.estimand, ObservedOverExpected):
            return None
        died, risk = statistic.estimand.columns
        return Truth(np.array([self.ratio if died != risk else 1.0]))
