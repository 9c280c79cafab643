"""What the four kinds of component share."""

import inspect
import re
from abc import ABC
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import BaseModel, ConfigDict

from covsim.contracts.samples import Samples
from covsim.errors import Unsuitable

if TYPE_CHECKING:
    from covsim.contracts.population import Population
    from covsim.contracts.scheme import Scheme
    from covsim.contracts.statistic import Statistic

UserFunction = Callable[..., Any]  # whose signature covsim reads before it calls it


@dataclass(frozen=True)
class Setting:
    """What a component may look at to decide whether it makes sense."""

    population: Population
    example: Samples  # the first sample
    statistic: Statistic
    scheme: Scheme | None = None


class _SignatureOnDemand:
    """Pydantic writes a class's signature as it builds the class, which is put off so that imports are quick."""

    def __get__(self, instance: object, kind: type[Component]) -> inspect.Signature:
        if instance is not None:
            raise AttributeError("__signature__")
        kind.model_rebuild(force=True)
        return kind.__signature__


class Component(BaseModel, ABC):
    """Parameters are pydantic fields, so they are checked, listed and swept without further code."""

    truth_methods: ClassVar[tuple[str, ...]] = ()  # a subclass that defines one of these answers for its own truth

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        arbitrary_types_allowed=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    @classmethod
    def __pydantic_init_subclass__(cls, **options: object) -> None:
        if not cls.__pydantic_complete__:
            cls.__signature__ = _SignatureOnDemand()  # type: ignore[assignment]

    @property
    def kind(self) -> str:
        """The class's name as a study spells it: `OeRatio` is `oe_ratio`."""
        return re.sub(r"(?<=.)(?=[A-Z])", "_", type(self).__name__).lower()

    @property
    def built_in_class(self) -> type:
        """Its class, or the nearest of covsim's that it derives from."""
        return next(kind for kind in type(self).__mro__ if kind.__module__.startswith("covsim."))

    @property
    def is_users_class(self) -> bool:
        """Whether its class is a subclass that the user wrote."""
        return not type(self).__module__.startswith("covsim.")

    @property
    def outgrew_its_truth(self) -> bool:
        """Whether it is a subclass that changes what a built-in does, but still has that built-in's truth."""
        base, lineage = self.built_in_class, type(self).__mro__
        if inspect.isabstract(base):
            return False
        overridden = set()
        for kind in lineage[: lineage.index(base)]:
            for name, value in vars(kind).items():
                is_behaviour = inspect.isroutine(value) or isinstance(value, property | cached_property)
                if is_behaviour and hasattr(base, name) and not (name.startswith("__") or hasattr(Component, name)):
                    overridden.add(name)
        return bool(overridden) and overridden.isdisjoint(self.truth_methods)

    @property
    def revision(self) -> int:
        """Raise this when a change moves the component's numbers: its stored cells alone are then computed again."""
        return 0

    @property
    def is_user_code(self) -> bool:
        """Whether the numbers depend on code that covsim cannot see change."""
        return self.is_users_class

    @property
    def remarks(self) -> list[str]:
        """What the user should be told about choices that it made."""
        return []

    def check(self, setting: Setting) -> None:
        """Call `require` for whatever this component needs in order to make sense."""


def require(condition: object, reason: str) -> None:
    """For use in `check`: skip the combination, for this reason, unless `condition` holds."""
    if not condition:
        raise Unsuitable(reason)
