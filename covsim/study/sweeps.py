"""From entries to components: one for each combination of swept parameters."""

import inspect
import itertools
import math
import os
from collections.abc import Mapping
from typing import Any, get_args, get_origin

import numpy as np

from covsim.contracts import Component, Method, Population, Scheme, Statistic
from covsim.errors import InputError
from covsim.study import entries, importing, privacy, spelling
from covsim.study.catalogue import GROUPS
from covsim.study.choices import Choice, Grid, value_text
from covsim.study.config import Config, Scenario
from covsim.study.entries import Entry
from covsim.study.identity import plain
from covsim.study.settings import Axes, check_size, checked

CONTRACTS: dict[str, type[Component]] = {
    "population": Population,
    "statistic": Statistic,
    "scheme": Scheme,
    "method": Method,
}


def grids_of(config: Config) -> dict[str | None, Grid]:
    """Each scenario's components, built. A grid that would be too large is refused before any of them is."""
    scenarios = config.scenarios
    sweeps = {label: _sweeps_of(scenario) for label, scenario in scenarios.items()}
    check_size(sum(_most_cells(sweeps[label], scenario.axes) for label, scenario in scenarios.items()))
    grids = {}
    for label, scenario in scenarios.items():
        choices = {group: [one for sweep in sweeps[label][group] for one in sweep.choices()] for group in GROUPS}
        grids[label] = Grid(**choices, axes=scenario.axes)
    return grids


def _sweeps_of(scenario: Scenario) -> dict[str, list[Sweep]]:
    return {group: [Sweep(group, *item) for item in scenario.components[group].items()] for group in GROUPS}


def _most_cells(sweeps: dict[str, list[Sweep]], axes: Axes) -> int:
    return math.prod(sum(map(len, sweeps[group])) for group in GROUPS) * axes.combinations


class Sweep:
    """An entry whose class is found and whose axes are known, before anything is built."""

    def __init__(self, group: str, name: str, entry: Entry, where: str = "") -> None:
        self.name = name
        self.where = where or f"{group}.{name}"
        self.parameters = entries.with_target(group, name, entry)
        target = self.parameters.pop("_target_")
        kind = importing.resolve(target) if isinstance(target, str) else target
        if not (isinstance(kind, type) and issubclass(kind, CONTRACTS[group])):
            raise InputError(
                f"{self.where}._target_={target} is not a subclass of covsim.contracts.{group.title()}. "
                "For a function, write `call: module:function` instead."
            )
        self.kind: type[Component] = kind
        self.axes: dict[str, list[object]] = {}
        self.inner: dict[str, Sweep] = {}  # parameters that are populations themselves
        self.rows = _rows(self.parameters.pop("together", None), f"{self.where}.together")
        self.has_own_n = group == "population"
        for name in {name.partition(".")[0] for row in self.rows for name in row if "." in name}:
            self.parameters.setdefault(name, {})
        for key, value in self.parameters.items():
            annotation = spelling.field_type(self.kind, key)
            if not _holds_population(annotation):
                self.parameters[key] = spelling.settled(value, annotation, f"{self.where}.{key}", keep_private=True)
            self._read(key, self.parameters[key])
        for name in self.axes.keys() & {name for row in self.rows for name in row}:
            raise InputError(f"{self.where}.{name} is swept both by itself and in `together`. Leave out one.")

    @property
    def secrets(self) -> dict[str, str]:
        """The texts among its parameters that came from the environment, with what to show for each."""
        own = {key: value for key, value in self.parameters.items() if key not in self.inner}
        found = dict(privacy.secrets_in([own, self.rows]))
        for inner in self.inner.values():
            found |= inner.secrets
        return found

    def _read(self, key: str, value: Any) -> None:
        annotation = spelling.field_type(self.kind, key)
        if entries.is_sweep(value) or (isinstance(value, list | tuple | range) and self._takes_one(annotation)):
            values = value["sweep"] if entries.is_sweep(value) else value
            if not isinstance(values, list | tuple | range | np.ndarray) or not len(values):
                raise InputError(f"{self.where}.{key}={values} is not valid: an axis needs a list of values.")
            self.axes[key] = list({value_text(item): item for item in values}.values())
        elif _holds_population(annotation):
            self.inner[key] = self._nested(key, value)
            self.axes |= {f"{key}.{name}": values for name, values in self.inner[key].axes.items()}

    def _nested(self, key: str, value: object) -> Sweep:
        if isinstance(value, Mapping) and not any(word in value for word in entries.DEFINING):
            is_labelled = len(value) == 1 and all(
                isinstance(x, Mapping) and not entries.is_sweep(x) for x in value.values()
            )
            value = value if is_labelled else {"normal": value}
        ((name, entry),) = entries.select("population", value, {}).items()
        return Sweep("population", name, entry, f"{self.where}.{key}")

    def _takes_one(self, annotation: object) -> bool:
        """Whether a list given for such a field is an axis. For user code it is not: it may want the list."""
        if not self.kind.__module__.startswith("covsim.") or "call" in self.kind.model_fields:
            return False
        options = [annotation, *get_args(annotation)]
        return annotation is not Any and not any(get_origin(option) in (list, tuple) for option in options)

    def __len__(self) -> int:
        return min(math.prod(map(len, self.axes.values())) * len(self.rows), 2**62)

    def choices(self) -> list[Choice[Any]]:
        """A component for each combination of the axes' values."""
        crossed = [dict(zip(self.axes, values, strict=True)) for values in itertools.product(*self.axes.values())]
        choices: list[Choice[Any]] = []
        for row, values in itertools.product(self.rows, crossed):
            swept = row | values
            n = None
            if self.has_own_n and "n" in swept:
                (n,) = checked(Axes, {"n": swept.pop("n")}, f"{self.where}.together").n
            component = self._build(swept)
            entry, secrets = (
                (choices[0].entry, choices[0].secrets) if choices else (self._resolved(component), self.secrets)
            )
            labelled = {key: _without_folder(value, self._values_of(key)) for key, value in swept.items()}
            choices.append(Choice(self.name, component, labelled, entry, secrets, n))
        return choices

    def _values_of(self, key: str) -> list[object]:
        return self.axes.get(key) or [row[key] for row in self.rows if key in row]

    def _build(self, swept: dict[str, object]) -> Component:
        values = self.parameters | {key: value for key, value in swept.items() if "." not in key}
        for key, value in values.items():
            field = self.kind.model_fields.get(key)
            if field and _holds_population(field.annotation):
                own = {k.removeprefix(f"{key}."): v for k, v in swept.items() if k.startswith(f"{key}.")}
                values[key] = (self.inner.get(key) or self._nested(key, value))._build(own)
            elif isinstance(value, str) and (key == "call" or (key in ("truth", "curve", "se") and ":" in value)):
                values[key] = importing.resolve(value)
            elif key in ("data", "variable") and isinstance(value, str) and self.kind.model_fields.get(key):
                raise InputError(f"{self.where} was data given in Python, which a config does not hold. Pass it again.")
        return checked(self.kind, values, self.where)

    def _resolved(self, first: Component) -> Entry:
        """The entry with every default spelled out, as it is stored with a result."""
        entry = plain(first)
        for key, value in self.parameters.items():
            if key in self.inner:
                entry[key] = self.inner[key]._resolved(getattr(first, key))
            elif key in self.axes:
                entry[key] = {"sweep": plain(self.axes[key])}
            elif any(privacy.secrets_in(value)):
                entry[key] = plain(value)
        if any(self.rows):
            entry = {key: value for key, value in entry.items() if key in self.parameters or key not in self.rows[0]}
            entry |= {key: plain(self.parameters[key]) for key in self.parameters.keys() & self.rows[0].keys()}
            entry["together"] = plain(self.rows)
        return entry


def _rows(given: Any, where: str) -> list[dict[str, object]]:
    """Parameters that are swept together, row by row; one empty row if there are none. An empty cell sets nothing."""
    if given is None:
        return [{}]
    if hasattr(given, "to_dict"):
        given = [{k: v for k, v in row.items() if v is not None and v == v} for row in given.to_dict("records")]
    if not isinstance(given, list | tuple) or not given or not all(isinstance(row, Mapping) for row in given):
        raise InputError(f"{where} must be a DataFrame, or a list of rows such as [{{a: 1, b: 2}}, {{a: 3, b: 4}}].")
    rows = [
        {str(key): spelling.settled(x, object, where, keep_private=True) for key, x in row.items()} for row in given
    ]
    return list({value_text(row): row for row in rows}.values())


def _without_folder(value: object, axis: list[object]) -> object:
    """Of a swept file, only as much of its path as tells it from the others."""
    if type(value) is not str and not isinstance(value, os.PathLike):
        return value
    paths = [os.fspath(other) for other in axis if isinstance(other, str | os.PathLike)]
    if not all(map(os.path.isabs, paths)):
        return value
    return os.path.relpath(value, os.path.commonpath([os.path.dirname(path) for path in paths]))


def _holds_population(annotation: object) -> bool:
    return inspect.isclass(annotation) and get_origin(annotation) is None and issubclass(annotation, Population)
