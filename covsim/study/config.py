"""Laying keywords and overrides over a study file."""

import math
import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from operator import length_hint
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from covsim.errors import InputError, unknown
from covsim.study import compose, entries, privacy
from covsim.study.catalogue import GROUPS
from covsim.study.entries import ConfigData, Entries, Entry
from covsim.study.overrides import Override, Words, parse
from covsim.study.settings import Axes, Settings, check_size, checked, unknown_key

OF_A_SCENARIO = (*GROUPS, *Axes.model_fields, "together")
KEYS = (*OF_A_SCENARIO, *Settings.model_fields, "scenarios")


@dataclass(frozen=True)
class Scenario:
    """The entries and axes of one scenario, or of the whole of a study that has none."""

    components: dict[str, Entries]
    axes: Axes

    @property
    def least_cells(self) -> int:
        """As far as can be told before any component is imported, which takes a second."""

        def choices(entry: Entry) -> int:
            return math.prod(length_hint(value["sweep"], 1) for value in entry.values() if entries.is_sweep(value))

        components = math.prod(sum(map(choices, group.values())) for group in self.components.values())
        return components * self.axes.combinations


@dataclass(frozen=True)
class Config:
    """A study's keys, checked as far as they can be without its components."""

    settings: Settings
    scenarios: dict[str | None, Scenario]
    asked: dict[str, set[object]]  # chosen in the call, so owed a cell


def configure(study: object, words: Words = ()) -> Config:
    """`study` is a shipped study's name, a path, a mapping or DictConfig, or None."""
    return with_changes(study, changes_of(words))


def with_changes(study: object, changes: Iterable[Override], supplied: Collection[str] = ()) -> Config:
    """The keys in `supplied` may stay empty, since the caller has objects for them."""
    layers = _Layers(_values(study))
    # Choices first, so that parameters can be given on either side of them.
    for change in sorted(changes, key=lambda change: len(change.path) > 1 and change.action != "~"):
        layers.apply(change)
    return layers.config(supplied)


def take[Model: BaseModel](changes: list[Override], model: type[Model]) -> tuple[Model, list[Override]]:
    """A command's own keys, checked, and the changes that are left for the study."""
    own: ConfigData = {}
    for change in changes:
        if change.path[0] in model.model_fields:
            set_in(own, change, change.path)
        elif change.path[0] not in KEYS:
            raise unknown_key(change.path[0], {*model.model_fields, *KEYS})
    return checked(model, own), [change for change in changes if change.path[0] not in model.model_fields]


def refuse(changes: Iterable[Override], keys: Iterable[str], command: str) -> None:
    """Keys of a study that would have no effect on this command."""
    for key in {change.path[0] for change in changes} & set(keys):
        raise InputError(f"{key} has no meaning for {command}. Leave it out.")


def changes_of(words: Words) -> list[Override]:
    """Parsed, with their paths and modules taken from the current folder."""
    changes = []
    for change in parse(words):
        key = "measure" if change.path[0] == "measure" else change.path[-1]
        changes.append(change._replace(value=anchored_here(change.value, key)))
    return changes


def anchored_here(value: object, key: str = "") -> Any:
    """As plain data, with its paths and modules taken from the current folder."""
    is_config = type(value).__module__.startswith("omegaconf")
    value = compose.as_data(value) if is_config else privacy.with_environment(value)
    return compose.anchored(os.fspath(value) if isinstance(value, os.PathLike) else value, lambda _: Path.cwd(), key)


def _values(study: object) -> ConfigData:
    if study is None:
        return {}
    if isinstance(study, str | os.PathLike):
        path = compose.locate(Path(study))
        return {"name": path.stem} | compose.read(path)
    if not isinstance(study, Mapping):
        raise InputError(f"A study is a name, a path or a mapping, not {type(study).__name__}.")
    return {key: value for key, value in dict(anchored_here(study)).items() if key != "hydra"}


def set_in(mapping: ConfigData, change: Override, path: tuple[str, ...]) -> None:
    """Apply the change at `path` in nested mappings, copying each on the way down."""
    if len(path) > 1:
        mapping[path[0]] = _as_mapping(mapping.get(path[0]))
        set_in(mapping[path[0]], change, path[1:])
    elif change.action != "~":
        mapping[path[0]] = change.value
    elif mapping.pop(path[0], None) is None:
        raise InputError(f"Cannot remove {'.'.join(change.path)}: it is not set.")


def _as_mapping(value: object) -> ConfigData:
    """A new one, in which a parameter of `value` can be set."""
    if isinstance(value, BaseModel):
        return {"_target_": type(value), **entries.parameters_of(value, only_set=True)}
    if isinstance(value, str):
        return {"use": value}
    return dict(value) if isinstance(value, Mapping) else {}


class _Layers:
    """The study's own keys and each scenario's. What the caller changes, changes in all of them."""

    def __init__(self, values: ConfigData) -> None:
        scenarios = values.pop("scenarios", None) or {}
        self.base: ConfigData = {key: value for key, value in values.items() if value is not None}
        self.base.setdefault("scheme", "case")
        for group in GROUPS:
            self.base[group] = entries.select(group, self.base.get(group, []), {})
        self.pools = {group: dict(self.base[group]) for group in GROUPS}
        self.asked: dict[str, set[object]] = {}
        self.scenarios: dict[str, ConfigData] = {}
        self._define(scenarios)

    def _define(self, scenarios: object) -> None:
        if not isinstance(scenarios, Mapping) or not all(isinstance(s, Mapping | None) for s in scenarios.values()):
            raise InputError("`scenarios` must map each label to some of the study's axes, as in `small: {n: 10}`.")
        self.scenarios = {str(label): dict(layer or {}) for label, layer in scenarios.items()}
        for layer in self.scenarios.values():
            for group in layer.keys() & GROUPS:
                layer[group] = entries.select(group, layer[group], self.base[group] | self.pools[group])

    def apply(self, change: Override) -> None:
        key, layers = change.path[0], [self.base, *self.scenarios.values()]
        if key not in KEYS:
            raise self._unknown_key(key)
        if key == "scenarios":
            self._scenarios(change)
        elif key in GROUPS:
            own = [layer for layer in layers[1:] if key in layer]
            is_inherited = len(own) < len(self.scenarios) or not self.scenarios
            self._components(change, [self.base, *own] if is_inherited else own, change.path)
        else:
            for layer in layers[1:]:
                layer.pop(key, None)
            set_in(self.base, change, change.path)
            if key in ("n", "level") and change.action != "~":
                self.asked[key] = set()

    def _unknown_key(self, key: str) -> InputError:
        for group in GROUPS:
            for label in (label for label, entry in self.base[group].items() if key in entry):
                return InputError(f"Unknown key {key!r}. Did you mean {group}.{label}.{key}?")
        label = next(iter(self.base["population"]), "LABEL")
        return unknown_key(key, KEYS, f"A component's parameter is written as in population.{label}.{key}.")

    def _check_labels(self, group: str, chosen: Entries) -> None:
        """One that the study does not define must be a built-in's. Later, the study's own could not be suggested."""
        own = [label for label, entry in self.pools[group].items() if not entry.keys().isdisjoint(entries.DEFINING)]
        for label in (label for label, entry in chosen.items() if own and not entry):
            entries.with_target(group, label, {}, also=own)

    def _scenarios(self, change: Override) -> None:
        path, value = change.path, change.value
        if len(path) == 1 and isinstance(value, Mapping) and not entries.is_sweep(value):
            self._define(value)
            return
        labels = [path[1]] if len(path) > 1 else list(entries.select("scenario", value, {}))
        for label in labels:
            if label not in self.scenarios and change.action != "+":
                raise unknown("scenario", label, self.scenarios)
        if len(path) <= 2 and (change.action == "~" or len(path) == 1):
            keep = change.action != "~"
            self.scenarios = {k: layer for k, layer in self.scenarios.items() if (k in labels) == keep}
        elif len(path) == 2:
            self._define(self.scenarios | {path[1]: value})
        elif path[2] in GROUPS:
            layer = self.scenarios.setdefault(path[1], {})
            layer.setdefault(path[2], {label: dict(entry) for label, entry in self.base[path[2]].items()})
            self._components(change, [layer], path[2:])
        else:
            set_in(self.scenarios.setdefault(path[1], {}), change, path[2:])

    def _components(self, change: Override, layers: list[ConfigData], path: tuple[str, ...]) -> None:
        group = path[0]
        present = {label: entry for layer in layers for label, entry in layer[group].items()}
        if change.action == "~" and len(path) <= 2:
            for label in [path[1]] if len(path) == 2 else entries.select(group, change.value or [], {}):
                if label not in present:
                    raise unknown(f"{group} to remove:", label, present)
                for layer in layers:
                    layer[group].pop(label, None)
        elif len(path) == 1 or (len(path) == 2 and (change.action == "+" or path[1] in present)):
            given = change.value if len(path) == 1 else {path[1]: change.value}
            for layer in layers:
                chosen = entries.select(group, given, present | self.pools[group] | layer[group])
                layer[group] = chosen if len(path) == 1 and not change.action else layer[group] | chosen
            self.asked.setdefault(group, set()).update(chosen)
        else:
            label = path[1]
            defines = change.action == "+" and path[-1] in entries.DEFINING
            if label not in present and not defines:
                chosen_ones = f"the study has {', '.join(present)}" if present else "the study has none"
                raise InputError(
                    f"{'.'.join(change.path)} sets a parameter of {group} {label!r}, which was not chosen "
                    f"({chosen_ones}). Add it with +{group}={label}."
                )
            for layer in layers:
                if defines or label in layer[group]:
                    set_in(layer[group], change, path[1:])

    def config(self, supplied: Collection[str]) -> Config:
        for group in GROUPS:
            self._check_labels(group, self.base[group])
        shared = {key: value for key, value in self.base.items() if key in OF_A_SCENARIO}
        settings = checked(Settings, {k: v for k, v in self.base.items() if k not in shared}, also=KEYS)
        scenarios: dict[str | None, Scenario] = {}
        if settings.estimand and not shared["method"]:
            shared["method"] = {"estimate": {}}
        for label, layer in self.scenarios.items() or [(None, {})]:
            scenarios[label] = _scenario(label, shared | layer, f"scenarios.{label}" if layer else "", supplied)
        check_size(sum(scenario.least_cells for scenario in scenarios.values()))
        for key, values in self.asked.items():
            if key in GROUPS:
                values &= {label for scenario in scenarios.values() for label in scenario.components[key]}
            else:
                values.update(value for scenario in scenarios.values() for value in getattr(scenario.axes, key))
        return Config(settings, scenarios, self.asked)


def _scenario(label: str | None, values: ConfigData, where: str, supplied: Collection[str]) -> Scenario:
    components = {group: values.pop(group) for group in GROUPS}
    if (rows := values.pop("together", None)) is not None:
        components["population"] = {
            name: entry | {"together": rows} for name, entry in components["population"].items()
        }
    axes = checked(Axes, {key: value for key, value in values.items() if value is not None}, where, also=GROUPS)
    # What has no parameters, nor code of its own, cannot set its size or do without a statistic.
    if not axes.n and "n" not in supplied and not any(components["population"].values()):
        key = f"{where}.n" if where else "n"
        raise InputError(f"{key} is missing. Give it a value, as in {key}=25.")
    for group, example in zip(GROUPS, ("normal", "mean", "case", "t,bca"), strict=True):
        may_lack = group in supplied or (group == "statistic" and any(components["method"].values()))
        if not components[group] and not may_lack:
            if label is not None:
                raise InputError(f"Scenario {label!r} has no {group}. Give one, or drop it: ~scenarios.{label}")
            raise InputError(f"The grid is empty: no {group} is chosen. Give one, as in {group}={example}.")
    return Scenario(components, axes)
