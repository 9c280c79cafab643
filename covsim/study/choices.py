"""What a study is made from: components with their labels, and the axes to cross them with."""

import inspect
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Generic, Self, TypeVar

from covsim import usercode
from covsim.contracts import Component, Method, Population, Scheme, Statistic
from covsim.streams import digest
from covsim.study.entries import ConfigData, Entry
from covsim.study.identity import plain
from covsim.study.settings import Axes

# Spelled out, since mypy would infer from a dataclass's `__replace__` that it is invariant.
C = TypeVar("C", bound=Component, covariant=True)


def value_text(value: object) -> str:
    """A swept value, as a label shows it."""
    return f"{value:.12g}" if isinstance(value, float) else str(plain(value))


FILLED = ("axis", "n", "level", "B", "null_value")  # by covsim, whatever their defaults


def labelled(name: str, swept: Mapping[str, object]) -> str:
    """As in "lognormal(sigma=2)"."""
    values = ", ".join(f"{key}={value_text(value)}" for key, value in swept.items())
    return f"{name}({values})" if values else name


@dataclass(frozen=True, eq=False)
class Choice(Generic[C]):  # noqa: UP046
    """A component with its place in the study."""

    name: str  # the label in the config
    component: C
    swept: Mapping[str, object] = field(default_factory=dict)  # its values on the axes of its entry
    entry: Entry | None = None  # resolved, axes and all, where it comes from a config
    secrets: Mapping[str, str] = field(default_factory=dict)  # texts from the environment, and what to show for each
    n: int | None = None  # for a population from a row of `together` that has its own

    @cached_property
    def label(self) -> str:
        """Its name, with any swept values."""
        return labelled(self.name, self.swept)

    @cached_property
    def identity(self) -> str:
        """A hash of all that can be seen of what it computes. Labels count only to tell user code apart."""
        return digest(plain(self.component, exact=True), self.label if self.component.is_user_code else "")

    @property
    def description(self) -> str:
        """The first paragraph of its docstring, or of its function's."""
        call = getattr(self.component, "call", None)
        text = (inspect.getdoc(call) or "Your function.") if call else (inspect.getdoc(self.component) or "")
        return " ".join(text.split("\n\n")[0].split())[:300]

    @property
    def defaults(self) -> dict[str, float]:
        """The numbers that its function's own parameters default to. Text is left out, since it may be private."""
        call = getattr(self.component, "call", None)
        parameters = usercode.parameters_of(call).items() if callable(call) else ()
        own = {name: one.default for name, one in parameters if name not in FILLED}
        return {name: x for name, x in own.items() if isinstance(x, int | float) and math.isfinite(x)}


@dataclass(frozen=True)
class Grid:
    """One scenario, or the whole of a study that has none."""

    population: Sequence[Choice[Population]]
    statistic: Sequence[Choice[Statistic]]
    scheme: Sequence[Choice[Scheme]]
    method: Sequence[Choice[Method]]
    axes: Axes

    @property
    def groups(self) -> dict[str, Sequence[Choice[Component]]]:
        """The choices of each kind of component."""
        return {
            "population": self.population,
            "statistic": self.statistic,
            "scheme": self.scheme,
            "method": self.method,
        }

    def with_axes(self, **axes: object) -> Self:
        """With other values of `n`, `B` and the like."""
        return replace(self, axes=self.axes.model_copy(update=axes))

    def resolved(self) -> ConfigData:
        """As a config, with every default spelled out."""
        entries = {
            group: {choice.name: choice.entry or plain(choice.component) for choice in choices}
            for group, choices in self.groups.items()
        }
        axes = self.axes.model_dump()
        usual = {"n": [], "side": ["two"], "null_value": [None]}
        return entries | {name: values for name, values in axes.items() if values != usual.get(name)}
