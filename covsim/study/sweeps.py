"""From entries to components: one for each combination of swept parameters."""

import hashlib
import inspect
import itertools
import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Generic, TypeVar, get_args, get_origin

import numpy as np

from covsim import usercode
from covsim.contracts import Component, Method, Population, Scheme, Statistic
from covsim.errors import InputError
from covsim.populations.finite import Finite
from covsim.streams import digest
from covsim.study import entries, importing, privacy, spelling
from covsim.study.entries import Entry
from covsim.study.settings import checked

C = TypeVar("C", bound=Component)
CONTRACTS = {"population": Population, "statistic": Statistic, "scheme": Scheme, "method": Method}


@dataclass(frozen=True, eq=False)
class Choice(Generic[C]):
    """A component with its place in the study."""

    name: str  # the label in the config
    component: C
    swept: dict[str, Any]

    @cached_property
    def label(self) -> str:
        values = ", ".join(f"{key}={_shown(value)}" for key, value in self.swept.items())
        return f"{self.name}({values})" if values else self.name

    @cached_property
    def identity(self) -> str:
        """A hash of all that can be seen of what it computes. Labels count only to tell user code apart."""
        return digest(plain(self.component, exact=True), self.label if self.component.is_user_code else "")


def _shown(value: Any) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(plain(value))


def plain(value: Any, exact: bool = False) -> Any:
    """JSON for a component or parameter: to run it again, or, if `exact`, to notice when it changes."""
    if isinstance(value, Component):
        parameters = entries.parameters_of(value)
        if exact and isinstance(value, Finite):
            parameters |= {"path": None, "data": value.content}
        target = plain(type(value), exact and value.is_user_code and not type(value).__module__.startswith("covsim."))
        return {"_target_": target, **{k: plain(v, exact) for k, v in parameters.items() if v is not None}}
    if isinstance(value, spelling.Spelled):
        return value.expression or plain(value.value, exact)
    if isinstance(value, np.generic):
        return plain(value.item(), exact)
    if isinstance(value, float):
        return str(value) if not math.isfinite(value) else int(value) if exact and value.is_integer() else value
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {str(key): plain(item, exact) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, exact) for item in value]
    if hasattr(value, "__array__") and not isinstance(value, type):
        array = np.asarray(value)
        content = (array.astype(str) if array.dtype.kind == "O" else array).tobytes()
        return f"<data {array.shape} {hashlib.blake2b(content, digest_size=12).hexdigest()}>"
    if exact and isinstance(value, partial):
        return plain([value.func, value.args, value.keywords], exact)
    name = importing.name_for(value)
    return name.rpartition(os.sep)[2] + _source(value) if exact else name


def _source(function: Any) -> str:
    """A hash of the code, where there is any to see. What it calls or closes over stays unseen."""
    try:
        return digest(inspect.getsource(function))
    except (OSError, TypeError):
        return ""


class Family:
    """An entry whose class is found and whose axes are known, before anything is built."""

    def __init__(self, group: str, name: str, entry: Entry, where: str = "") -> None:
        self.group, self.name, self.where = group, name, where or f"{group}.{name}"
        self.parameters = entries.with_target(group, name, entry)
        target = self.parameters.pop("_target_")
        self.built = self.parameters.pop("_built_", None)  # a table that has been read already
        self.kind: Any = importing.resolve(target) if isinstance(target, str) else target
        if not (isinstance(self.kind, type) and issubclass(self.kind, CONTRACTS[group])):
            raise InputError(
                f"{self.where}._target_={target} is not a subclass of covsim.contracts.{group.title()}. "
                "For a function, write `call: module:function` instead."
            )
        self.axes: dict[str, list[Any]] = {}
        self.inner: dict[str, Family] = {}
        for key, value in self.parameters.items():
            annotation = spelling.field_type(self.kind, key)
            if not _holds_population(annotation):
                self.parameters[key] = spelling.settled(value, annotation, f"{self.where}.{key}", keep_private=True)
            self._read(key, self.parameters[key])

    @property
    def secrets(self) -> dict[str, str]:
        """The texts among its parameters that came from the environment, with what to show for each."""
        own = {key: value for key, value in self.parameters.items() if key not in self.inner}
        found = dict(privacy.secrets_in(own))
        for inner in self.inner.values():
            found |= inner.secrets
        return found

    def _read(self, key: str, value: Any) -> None:
        field = self.kind.model_fields.get(key)
        annotation = field.annotation if field else None
        if entries.is_sweep(value) or (isinstance(value, list | tuple | range) and self._takes_one(key, annotation)):
            values = value["sweep"] if entries.is_sweep(value) else value
            if not isinstance(values, list | tuple | range | np.ndarray) or not len(values):
                raise InputError(f"{self.where}.{key}={values} is not valid: an axis needs a list of values.")
            self.axes[key] = list({_shown(item): item for item in values}.values())
        elif _holds_population(annotation):
            self.inner[key] = self._nested(key, value)
            self.axes |= {f"{key}.{name}": values for name, values in self.inner[key].axes.items()}

    def _nested(self, key: str, value: Any) -> "Family":
        if isinstance(value, Mapping) and not any(word in value for word in entries.DEFINING):
            value = value if len(value) == 1 and isinstance(next(iter(value.values())), Mapping) else {"normal": value}
        ((name, entry),) = entries.select("population", value, {}).items()
        return Family("population", name, entry, f"{self.where}.{key}")

    def _takes_one(self, key: str, annotation: Any) -> bool:
        """Whether a list under `key` is an axis. For user code it is not: it may want the list."""
        if not self.kind.__module__.startswith("covsim.") or "call" in self.kind.model_fields:
            return False
        options = [annotation, *get_args(annotation)]
        return annotation is not Any and not any(get_origin(option) in (list, tuple) for option in options)

    def __len__(self) -> int:
        return min(math.prod(map(len, self.axes.values())), 2**62)

    def __iter__(self) -> Iterator[Choice[Any]]:
        for values in itertools.product(*self.axes.values()):
            swept = dict(zip(self.axes, values, strict=True))
            labelled = {key: _without_folder(value, self.axes[key]) for key, value in swept.items()}
            yield Choice(self.name, self._build(swept), labelled)

    def _build(self, swept: dict[str, Any]) -> Any:
        if self.built is not None:
            return self.built
        values = self.parameters | {key: value for key, value in swept.items() if key in self.parameters}
        for key, value in values.items():
            field = self.kind.model_fields.get(key)
            if field and _holds_population(field.annotation):
                own = {k.removeprefix(f"{key}."): v for k, v in swept.items() if k.startswith(f"{key}.")}
                values[key] = (self.inner.get(key) or self._nested(key, value))._build(own)
            elif isinstance(value, str) and (key == "call" or (key in ("truth", "curve") and ":" in value)):
                values[key] = importing.resolve(value)
            elif key in ("data", "variable") and isinstance(value, str) and self.kind.model_fields.get(key):
                raise InputError(f"{self.where} was data given in Python, which a config does not hold. Pass it again.")
        return checked(self.kind, values, self.where)

    def resolved(self, first: Component) -> Entry:
        """The entry with every default spelled out, as it is stored with a result."""
        entry = plain(first)
        for key, value in self.parameters.items():
            if key in self.inner:
                entry[key] = self.inner[key].resolved(getattr(first, key))
            elif key in self.axes:
                entry[key] = {"sweep": plain(self.axes[key])}
            elif any(privacy.secrets_in(value)):
                entry[key] = plain(value)
        return entry


def _without_folder(value: object, axis: list[object]) -> object:
    """Of a swept file, only as much of its path as tells it from the others."""
    if type(value) is not str and not isinstance(value, os.PathLike):
        return value
    paths = [os.fspath(other) for other in axis if isinstance(other, str | os.PathLike)]
    if not all(map(os.path.isabs, paths)):
        return value
    return os.path.relpath(value, os.path.commonpath([os.path.dirname(path) for path in paths]))


def _holds_population(annotation: Any) -> bool:
    return inspect.isclass(annotation) and get_origin(annotation) is None and issubclass(annotation, Population)


def call_with_known(function: Any, values: Mapping[str, Any]) -> Any:
    """Call `function` with those of `values` that it names."""
    parameters = usercode.parameters_of(function)
    takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    return function(**{key: value for key, value in values.items() if takes_all or key in parameters})
