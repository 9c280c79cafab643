"""A study at any values of the one thing that `solve` varies."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import cast, get_args

from covsim.api.search import PILOT, Scale
from covsim.errors import InputError
from covsim.populations import Function
from covsim.study import importing
from covsim.study.building import NothingApplies, resolved, study_of
from covsim.study.cell import PlannedCell
from covsim.study.choices import Grid, labelled
from covsim.study.config import Config, Scenario, set_in
from covsim.study.entries import ConfigData
from covsim.study.labels import Labels
from covsim.study.overrides import Override
from covsim.study.settings import Axes, checked
from covsim.study.study import Study
from covsim.study.sweeps import grids_of
from covsim.usercode import parameters_of

AXES = ("n", "B")


class Varying:
    """`name` is n, B, or a parameter of every population. A curve is a cell's labels without that."""

    def __init__(self, config: Config, name: str) -> None:
        self.config = config
        self.name = name.removeprefix("population.")
        self.is_axis = name in AXES

    def _scenario(self, scenario: Scenario, values: Sequence[float]) -> Scenario:
        axes = scenario.axes.model_copy(update={"experiments": PILOT})
        if self.is_axis:
            tried = getattr(checked(Axes, {self.name: list(values)}), self.name)
            return Scenario(scenario.components, axes.model_copy(update={self.name: tried}))
        populations = dict(scenario.components["population"])
        for label in scenario.components["population"]:
            path = (label, *self.name.split("."))
            set_in(populations, Override("", path, {"sweep": list(values)}), path)
        return Scenario(scenario.components | {"population": populations}, axes)

    def _grids(self, values: Sequence[float]) -> dict[str | None, Grid]:
        scenarios = {label: self._scenario(scenario, values) for label, scenario in self.config.scenarios.items()}
        return grids_of(replace(self.config, scenarios=scenarios))

    def scale(self, low: float, high: float, is_whole: bool | None) -> Scale:
        """A parameter is whole if its annotation says so."""
        if is_whole is None:
            is_whole = self.is_axis or self._takes_whole_numbers(low)
        if is_whole and (low % 1 or high % 1):
            raise InputError(f"{self.name} is a whole number, so `between` must be two of those.")
        return Scale(low, high, is_whole, is_log=low > 0 and (self.is_axis or high >= 10 * low))

    def _takes_whole_numbers(self, value: float) -> bool:
        with importing.importable():
            grid = next(iter(self._grids([int(value) if value.is_integer() else value]).values()))
        population = grid.population[0].component
        if isinstance(population, Function):
            parameter = parameters_of(population.call).get(self.name)
            return parameter is not None and parameter.annotation == "int"
        field = type(population).model_fields.get(self.name)
        annotations = [field.annotation, *get_args(field.annotation)] if field else []
        return int in annotations

    def first_study(self, values: Sequence[float]) -> Study:
        """Of the whole grid, which this checks."""
        with importing.importable():
            grids = self._grids(values)
            has_own_size = any(
                one.n or one.component.sets_its_size for grid in grids.values() for one in grid.population
            )
            if self.name == "n" and self.is_axis and has_own_size:
                raise InputError("vary=n needs populations that take their size from n. Vary a parameter instead.")
            return study_of(grids, self.config.settings, self.config.asked)

    def study(self, curve: Labels, values: Sequence[float]) -> Study | str:
        """Of that curve's scenario and population alone; or why there is none."""
        grid = self._grids(values)[curve.scenario]
        own = [one for one in grid.population if labelled(one.name, self._others(one.swept)) == curve.population]
        try:
            return study_of({curve.scenario: replace(grid, population=own)}, self.config.settings)
        except NothingApplies as nothing:
            return nothing.reasons

    def whole_config(self, values: Collection[float]) -> ConfigData:
        """Resolved, with all of these values."""
        return resolved(self.config.settings, self._grids(sorted(values)))

    def _others(self, swept: Mapping[str, object]) -> dict[str, object]:
        return {name: value for name, value in swept.items() if self.is_axis or name != self.name}

    def place_of(self, cell: PlannedCell) -> tuple[Labels, float | None]:
        """Its curve, and its value on that; None for a method without B."""
        if self.is_axis:
            curve = cell.labels._replace(n=None) if self.name == "n" else cell.labels._replace(B=None)
            return curve, getattr(cell.labels, self.name)
        own = {name.removeprefix("population."): x for name, x in cell.swept.items() if name.startswith("population.")}
        name = cell.labels.population.rpartition(f"({next(iter(own))}=")[0]
        n = None if cell.source.population.sets_its_size else cell.labels.n
        return cell.labels._replace(population=labelled(name, self._others(own)), n=n), cast(float, own[self.name])
