"""A user's function as the population."""

from functools import cached_property
from typing import Self

import numpy as np
from pydantic import ConfigDict, model_validator

from covsim import usercode
from covsim.contracts import Bounds, Columns, Design, Population, UserFunction
from covsim.errors import RunError
from covsim.usercode import watch


class Function(Population):
    """Your function as the population: `call(n, rng, **parameters)` returns one sample, an array or a DataFrame.

    Parameters
    ----------
    call
        The function.
    truth
        The truth for this population, in any form that a study's `truth` takes.
    group, cluster, strata
        The columns of labels that say how a sample's rows belong together.
    low, high
        The values' range, outside which a limit is illegal.
    **parameters
        Further keywords for `call`.
    """

    model_config = ConfigDict(extra="allow")
    call: UserFunction
    truth: object = None
    group: str | None = None
    cluster: str | None = None
    strata: str | None = None
    low: float | None = None
    high: float | None = None

    def __init__(self, call: UserFunction | None = None, **parameters: object) -> None:
        super().__init__(call=call, **parameters)  # type: ignore[call-arg]

    @model_validator(mode="after")
    def _callable_so(self) -> Self:
        usercode.check_parameters(self.call, self.model_extra or {})
        return self

    @cached_property
    def parameters(self) -> dict[str, object]:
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

    def stream_name(self) -> object:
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
