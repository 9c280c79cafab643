"""A pharmacokinetic trial."""

from typing import ClassVar, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from covsim.contracts import Columns, Design, Population, Statistic, Truth, require
from covsim.contracts.estimands import KineticParameters
from covsim.errors import unknown
from covsim.models import dosing

_SIMPLE = {"cl": 8.0, "v": 32.0, "ke": 0.25, "ka": 1.6, "lag": 0.15}
_SIMPLE_OMEGA = {"cl": 0.25, "v": 0.2, "ke": 0.2, "ka": 0.4}


class PkTrial(Population):
    """n subjects, each with one `dose` and a row for each of `times`. `transit` has sumatriptan's published values."""

    independent_rows: ClassVar[bool] = False
    model: dosing.ModelName = "one_compartment"
    lag: bool = False
    typical: dict[str, PositiveFloat] = {}
    omega: dict[str, NonNegativeFloat] = {}  # the sd of each parameter's logarithm between subjects
    additive: NonNegativeFloat = 0.3
    proportional: NonNegativeFloat | None = None
    dose: PositiveFloat | None = None
    times: list[NonNegativeFloat] = Field([0, 0.25, 0.5, 0.75, 1, 1.5, 2, 2.5, 3, 4, 6, 8, 10, 12], min_length=2)

    @model_validator(mode="after")
    def _known_names(self) -> Self:
        for name in {*self.typical, *self.omega} - set(self.parameters):
            raise unknown(f"parameter of {self.model}", name, self.parameters)
        return self

    @property
    def parameters(self) -> tuple[str, ...]:
        """The names of the structural model's."""
        return dosing.parameters_of(self.model, self.lag)

    @property
    def values(self) -> dict[str, float]:
        """Under the names of `population_pk`'s terms."""
        transit = self.model == "transit"
        typical = (dosing.SUMATRIPTAN if transit else _SIMPLE) | self.typical
        from_cv = {name: float(np.sqrt(np.log1p(cv**2))) for name, cv in dosing.SUMATRIPTAN_CV.items()}
        omega = (from_cv if transit else _SIMPLE_OMEGA) | self.omega
        usual_proportional = 0.21 if transit else 0.1
        proportional = usual_proportional if self.proportional is None else self.proportional
        values = {name: typical[name] for name in self.parameters}
        values |= {f"omega_{name}": omega.get(name, 0.0) for name in self.parameters}
        return values | {"sigma_additive": self.additive, "sigma_proportional": proportional}

    @property
    def design(self) -> Design:
        return Design(cluster="subject")

    def rows_in(self, n: int) -> int:
        return n * len(self.times)

    def draw(self, rng: np.random.Generator, experiments: int, n: int) -> Columns:
        values = self.values
        names = self.parameters
        times = np.array(self.times)
        dose = self.dose or (50_000.0 if self.model == "transit" else 320.0)  # micrograms give ng/mL
        effects = rng.standard_normal((experiments, n, 1, len(names))) * [values[f"omega_{name}"] for name in names]
        logs = np.log([values[name] for name in names]) + effects
        sds = [self.additive, values["sigma_proportional"]]
        y = dosing.observed(rng, names, logs, times, np.array(dose), sds).reshape(experiments, -1)
        fixed = {
            "subject": np.repeat(np.arange(1.0, n + 1), len(times)),
            "time": np.tile(times, n),
            "dose": np.full(y.shape[1], dose),
        }
        return {name: np.broadcast_to(column, y.shape) for name, column in fixed.items()} | {"concentration": y}

    def known(self, statistic: Statistic) -> Truth | None:
        estimand = statistic.estimand
        if not isinstance(estimand, KineticParameters):
            return None
        require(
            estimand.columns == ("subject", "time", "dose", "concentration"), "the trial's columns have other roles"
        )
        values = self.values
        in_force = {name for name, value in values.items() if value}
        require(
            in_force <= set(estimand.terms) <= set(values),
            "the fitted model leaves out or renames a part of the trial's, so its terms have no exact truth",
        )
        return Truth(np.array([values[term] for term in estimand.terms]))
