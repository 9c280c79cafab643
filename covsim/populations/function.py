"""A user's function as the population."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np
from pydantic import ConfigDict, model_validator

from covsim import usercode
from covsim.contracts import Bounds, Columns, Design, Population
from covsim.errors import RunError
from covsim.usercode import watch


class Function(Population):
    """`call(n, rng, **parameters)` returns one sample, as an array or a DataFrame."""

    model_config = ConfigDict(extra="allow")
    call: Callable[..., Any]
    truth: Any = None
    group: str | None = None
    cluster: str | None = None
    strata: str | None = None
    low: float | None = None  # the values' range, outside which a limit is illegal
    high: float | None = None

    def __init__(self, call: Callable[..., Any] | None = None, **parameters: Any) -> None:
        super().__init__(call=call, **parameters)  # type: ignore[call-arg]

    @model_validator(mode="after")
    def _callable_so(self) -> Self:
        usercode.check_parameters(self.call, self.model_extra or {})
        return self

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """What `call` is given, beside n and rng."""
        # A function may have a `low` or `group` of its own, which then means both things.
        own = self.model_fields_set & usercode.parameters_of(self.call).keys() - {"call", "truth"}
        return {name: getattr(self, name) for name in sorted(own)} | (self.model_extra or {})

    @property
    def is_user_code(self) -> bool:
        return True

    @property
    def is_users_generator(self) -> bool:
        return True

    @property
    def design(self) -> Design:
        return Design(self.group, self.cluster, self.strata)

    def block(self, n: int) -> int:
        return max(1, min(32, 2**12 // n))

    def stream_name(self) -> Any:
        # Not the function's name: renaming or moving it must not change a number.
        numbers = {k: float(v) for k, v in self.parameters.items() if isinstance(v, int | float)}
        return ["function", numbers]

    def support(self, column: str) -> Bounds:
        return (-np.inf if self.low is None else self.low, np.inf if self.high is None else self.high)

    def draw_one(self, rng: np.random.Generator, n: int) -> Columns:
        return usercode.as_columns(self.call(n, rng, **self.parameters))

    def draw(self, rng: np.random.Generator, experiments: int, n: int) -> Columns:
        name = usercode.name_of(self.call)
        seeds = rng.integers(2**32, size=experiments).tolist()
        start = rng.bit_generator.state

        def one(experiment: int) -> Columns:
            if experiment == 0:  # `call_each` may start over
                rng.bit_generator.state = start
            return self.draw_one(rng, n)

        samples, incidents = usercode.call_each(one, seeds, f"population {name}")
        if incidents.failures:
            place, reason = min(incidents.failures.items())
            clock = watch.current()
            when = f" in experiment {clock.first + place}" if clock and clock.cell else ""
            raise RunError(f"The population {name}(n, rng) gave no sample{when}: it {reason}.\n{incidents.traceback}")
        for sample in samples:
            rows = len(next(iter(sample.values())))
            if rows != n or sample.keys() != samples[0].keys():
                raise RunError(
                    f"The population {name} must return n={n} rows and always the same columns, "
                    f"but returned {rows} rows of {', '.join(sample)}."
                )
        return {column: np.stack([sample[column] for sample in samples]) for column in samples[0]}
