"""Every way of naming a component, brought to one form: `{label: {_target_: ..., parameters}}`."""

from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any, TypeGuard

from pydantic import BaseModel

from covsim.errors import InputError, unknown
from covsim.study import catalogue, spelling
lazy from covsim.contracts import Component
lazy from covsim.populations import Scipy
lazy from covsim.populations.from_scipy import scipy_families
lazy from covsim.usercode import name_of

ConfigData = dict[str, Any]  # a config, or a part of one, whose values are not yet checked
Entry = ConfigData
Entries = dict[str, Entry]

PACKAGES = {group: f"covsim.{group}s" for group in catalogue.GROUPS}
DEFINING = ("_target_", "use", "call", "path", "data")  # an entry with one of these says what it is
_CODE = ("_target_", "use", "call")  # these are never a label, as "path" and "data" may be
_IMPLIED = {  # the classes that a key stands for
    "population": {"call": "Function", "path": "File", "data": "Data"},
    "statistic": {"call": "Function"},
    "scheme": {},
    "method": {"call": "Function"},
}


def is_sweep(value: object) -> TypeGuard[ConfigData]:
    """Whether it is `{sweep: [...]}`."""
    return isinstance(value, Mapping) and set(value) == {"sweep"}


def select(group: str, given: object, pool: Entries) -> Entries:
    """The entries that `given` chooses. A label that `pool` has keeps its parameters from there."""
    given = given["sweep"] if is_sweep(given) else given
    if isinstance(given, Mapping) and not any(key in given for key in _CODE):
        return {str(label): _labelled(group, str(label), one, pool) for label, one in given.items()}
    if isinstance(given, list) and any(isinstance(x, Number) for x in given) and group == "population":
        given = spelling.settled(given, float, group)  # the values of a table
    several: Sequence[object] = [given]
    if isinstance(given, list | tuple) and not (given and all(isinstance(x, Number) for x in given)):
        several = given
    chosen: Entries = {}
    for one in several:
        if isinstance(one, Mapping) and not any(key in one for key in _CODE):
            chosen |= select(group, one, pool)
        elif isinstance(one, str) and (one in pool or ":" not in one):
            chosen[str(one)] = dict(pool.get(one, {}))
        else:
            label, entry = _describe(group, one)
            taken = sum(other == label or other.startswith(f"{label}_") for other in chosen)
            chosen[f"{label}_{taken + 1}" if label in chosen else label] = entry
    return chosen


def _labelled(group: str, label: str, one: object, pool: Entries) -> Entry:
    if one is None or (isinstance(one, Mapping) and "_target_" not in one and "use" not in one):
        return {**pool.get(label, {}), **(one or {})}
    if isinstance(one, str) and ":" not in one:
        return {"use": one}
    return dict(one) if isinstance(one, Mapping) else _describe(group, one)[1]


def _describe(group: str, one: Any) -> tuple[str, Entry]:
    """A label and an entry for an object, a function, a distribution or data."""
    if isinstance(one, str):
        return one.rpartition(":")[2], {"call": one}

    if isinstance(one, Mapping):
        named = next(one[key] for key in DEFINING if key in one)
        return name_of(named) if callable(named) else str(named).replace(":", ".").rpartition(".")[2], dict(one)
    if group == "population" and getattr(one, "numargs", None) == 0:  # a family with nothing to choose
        one = one()
    if group == "population" and hasattr(one, "dist") and hasattr(one, "rvs"):
        try:
            return one.dist.name, _describe(group, Scipy.of(one))[1]
        except ValueError as error:
            raise InputError(f"The distribution {one.dist.name}{one.args or ''} is not valid: {error}") from None
    if group == "population" and hasattr(one, "icdf") and not isinstance(one, type):
        return " ".join(str(one).split())[:80], {"_target_": "covsim.populations.RandomVariable", "variable": one}
    if hasattr(one, "rvs") or hasattr(one, "icdf"):
        raise InputError(
            f"Give the {group} as one of SciPy's distributions of one variable, with its parameters, "
            "such as stats.gamma(2) or stats.Normal()."
        )
    if isinstance(one, type) and issubclass(one, Component):
        return one.__name__.lower(), {"_target_": one}
    if isinstance(one, Component):
        entry = {"_target_": type(one), **parameters_of(one, only_set=True)}
        return name_of(entry["call"]) if "call" in entry else one.kind, entry
    if callable(one):
        return name_of(one), {"call": one}
    if group == "population" and hasattr(one, "__len__"):
        return "data", {"data": one}
    raise InputError(f"{group}={one!r} is not valid: give a name, such as {catalogue.built_in_names(group)[0]!r}.")


def parameters_of(component: BaseModel, only_set: bool = False) -> ConfigData:
    """A component's parameters under the names that a study uses."""
    # By field, since iterating over the component would also yield whatever it has cached.
    names = [name for name in type(component).model_fields if not only_set or name in component.model_fields_set]
    values = {name: getattr(component, name) for name in names} | (component.model_extra or {})
    return {"truth" if name == "given_truth" else name: value for name, value in values.items()}


def with_target(group: str, label: str, entry: Entry, also: Sequence[str] = ()) -> Entry:
    """The entry with its `_target_` spelled out. `also` are further labels that an error may suggest."""
    entry = dict(entry)
    used = entry.pop("use", None)
    if used is None:
        if "_target_" in entry:
            return entry
        for key, kind in _IMPLIED[group].items():
            if key in entry:
                return {"_target_": f"{PACKAGES[group]}.{kind}", **entry}
    name, names = str(used or label), catalogue.built_in_names(group)
    if name in names:
        return {**entry, **catalogue.built_in(group, name)}
    fix = "" if group == "scheme" else "For your own function, write module:function."
    if group == "population":
        if name in scipy_families():
            return {"_target_": "covsim.populations.Scipy", "name": name, **entry}
        fix = f"Any scipy.stats name works too. {fix}"
    raise unknown(group, name, {*names, *also}, fix)
