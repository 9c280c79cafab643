"""A user's function as the population."""

import json
import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
from pydantic import ConfigDict, model_validator

from covsim import usercode
from covsim.contracts import Bounds, Column, Columns, Design, Population, UserFunction
from covsim.contracts.arrays import ragged
from covsim.contracts.samples import LEVELS, TRUTH
from covsim.errors import RunError
from covsim.usercode import watch


class Sample(NamedTuple):
    """What a population function returns if each experiment has a truth of its own.

    Parameters
    ----------
    data
        An array, a DataFrame or a dict of columns.
    truth
        A number; or several, as a sequence or a mapping by term.
    """

    data: object
    truth: object = None


class Function(Population):
    """Your function as the population: `call(n, rng, **parameters)` returns one sample, of any size.

    That is an array, a DataFrame, a dict of columns or a `Sample`. One that begins with `rng` takes no n.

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
        usercode.check_parameters(self.call, {k: v for k, v in (self.model_extra or {}).items() if k != "together"})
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

    @cached_property
    def sets_its_size(self) -> bool:
        return next(iter(usercode.parameters_of(self.call)), None) == "rng"

    def block(self, n: int) -> int:
        return max(1, min(32, 2**12 // n))

    def stream_name(self) -> object:
        # Not the function's name: renaming or moving it must not change a number.
        numbers = {k: float(v) for k, v in self.parameters.items() if isinstance(v, int | float)}
        return ["function", numbers]

    def support(self, column: str) -> Bounds:
        return (-np.inf if self.low is None else self.low, np.inf if self.high is None else self.high)

    def draw_one(self, rng: np.random.Generator, n: int) -> Columns:
        return {name: x for name, x in self._drawing(n)(rng).items() if _is_data(name)}

    def _drawing(self, n: int) -> Callable[[np.random.Generator], Columns]:
        call = partial(self.call, **self.parameters) if self.sets_its_size else partial(self.call, n, **self.parameters)
        return lambda rng: _as_columns(call(rng), n)

    def draw(self, rng: np.random.Generator, experiments: int, n: int) -> Columns:
        return self.draw_blocks([rng], experiments, n)

    def draw_blocks(self, generators: Sequence[np.random.Generator], size: int, n: int) -> Columns:
        """So many samples from each generator. Guarding the calls of each block by itself would cost a few percent."""
        drawing = self._drawing(n)
        name = usercode.name_of(self.call)
        seeds = [seed for rng in generators for seed in rng.integers(2**32, size=size).tolist()]
        starts = [rng.bit_generator.state for rng in generators]

        def one(experiment: int) -> Columns:
            block, place = divmod(experiment, size)
            if place == 0:  # `call_each` may start over
                generators[block].bit_generator.state = starts[block]
            return drawing(generators[block])

        samples, incidents = usercode.call_each(one, seeds, f"population {name}")
        if incidents.failures:
            place, reason = min(incidents.failures.items())
            clock = watch.current()
            when = f" in experiment {clock.first + place}" if clock and clock.cell else ""
            raise RunError(
                f"The population {name}(n, rng) gave no sample{when}: it {reason}.{self._about_lists()}\n"
                f"{incidents.traceback}"
            )
        for sample in samples:
            if sample.keys() != samples[0].keys():
                raise RunError(
                    f"The population {name} must return always the same columns, "
                    f"but returned {', '.join(samples[0])} and then {', '.join(sample)}."
                )
        return _as_batch({column: [sample[column] for sample in samples] for column in samples[0]})

    def _about_lists(self) -> str:
        """For a built-in, a list would have been an axis."""
        for name in (name for name, value in self.parameters.items() if isinstance(value, list)):
            return f" It got {name} as a whole list; to try each value, write {name}: {{sweep: [...]}}."
        return ""


def _is_data(name: str) -> bool:
    return not name.startswith((TRUTH, LEVELS))


def _as_columns(sample: object, n: int) -> Columns:
    """With those that hold its truth and its levels."""
    if columns := usercode.plain_columns(sample):
        return columns
    data, truth = sample if isinstance(sample, Sample) else (sample, None)
    if isinstance(data, tuple | list) and len(data) != n and data and np.ndim(data[0]):
        raise TypeError("return several arrays as a dict, as in {'x': x, 'y': y}")
    if isinstance(data, np.ndarray) and data.ndim == 2 and len(data) < n == data.shape[1]:
        raise TypeError(f"the array has {len(data)} rows and n={n} columns; return its transpose, or a DataFrame")
    columns = usercode.as_columns(data, may_differ=True)
    if (levels := usercode.levels_in(data)) is not None:
        columns[LEVELS] = np.array([json.dumps(levels)], dtype=object)
    if truth is None:
        return columns
    truths = usercode.as_terms(truth, "the truth is")
    if not all(map(math.isfinite, truths.values())):
        raise ValueError(f"the truth {truth} is not finite")
    return columns | {TRUTH + term: np.array([value]) for term, value in truths.items()}


def _as_batch(arrays: dict[str, list[Column]]) -> Columns:
    data = {name: some for name, some in arrays.items() if _is_data(name)}
    batch = {name: np.array(some) for name, some in arrays.items() if name not in data}
    if len(set(map(len, chain(*data.values())))) == 1:
        return {name: np.array(some) for name, some in data.items()} | batch
    if len(data) == 1:  # as in a batch of equal sizes, where one column of true and false reaches user code as numbers
        data = {name: [x.astype(float) if x.dtype.kind == "b" else x for x in some] for name, some in data.items()}
    return {name: ragged(some) for name, some in data.items()} | batch
