"""Checking that the user's population gives each experiment a sample of its own, and always the same one."""

import random
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from covsim import usercode
from covsim.contracts import Column, Columns, Floats, Population
from covsim.errors import InputError
from covsim.streams import Streams, digest

MOST_REPEATED = 16  # samples that are drawn twice
MOST_TRIED = 500  # samples that are drawn in search of two that differ, as those of a rare event may not
MOST_COMPARED = 64  # samples among which two equal ones are looked for
LEAST_REALS = 10
ADVICE = "Draw from the `rng` that it is given, as in rng.normal(size=n) or dist.rvs(n, random_state=rng)."


class _Trial(NamedTuple):
    sample: Columns
    drew: bool  # from `rng`, or from a global generator
    next_numbers: tuple[float, float]  # of NumPy's and of Python's global generator


@lru_cache(maxsize=MOST_TRIED)
def _first_numbers(seed: int) -> tuple[float, float]:
    return np.random.RandomState(seed).random(), random.Random(seed).random()


def _trials(population: Population, n: int, name: str, numbers: range) -> list[_Trial]:
    streams = Streams.named(digest("repeatability"), numbers)
    generator, seeds = streams.generator_maker(), streams.small_seeds()

    def trial(place: int) -> _Trial:
        untouched = _first_numbers(seeds[place])
        rng = np.random.default_rng(generator(place).integers(2**63))
        before = rng.bit_generator.state
        with usercode.seeded_globals(seeds[place]):
            sample = population.draw_one(rng, n)
            next_numbers = (np.random.random(), random.random())
        has_spawned = getattr(rng.bit_generator.seed_seq, "n_children_spawned", 0) > 0
        drew = has_spawned or rng.bit_generator.state != before or next_numbers != untouched
        return _Trial(sample, drew, next_numbers)

    # One that raises is reported, with its traceback, by the experiment in which it does so.
    return [found for found in usercode.call_each(trial, seeds, f"population {name}")[0] if found]


def _equal(one: Columns, other: Columns) -> bool:
    return one.keys() == other.keys() and all(
        np.array_equal(one[name], other[name], equal_nan=one[name].dtype.kind == other[name].dtype.kind == "f")
        for name in one
    )


def check_repeatable(population: Population, n: int, name: str) -> list[str]:
    """Raise `InputError` unless the samples follow from `rng`. Returns remarks on what repeats, perhaps by design."""
    numbers = range(max(3, min(MOST_REPEATED, population.block(n))))
    trials = _trials(population, n, name, numbers)
    if len(trials) < 2:
        return []
    for which, call in enumerate(("np.random.seed", "random.seed")):
        if len({trial.next_numbers[which] for trial in trials}) == 1:
            raise InputError(
                f"The population {name} calls {call} with a fixed seed, so every experiment would get the same "
                f"random numbers. Remove that call. {ADVICE} For a fixed design, make a generator of its own."
            )
    while True:
        again = _trials(population, n, name, numbers)
        if len(again) != len(trials) or not all(_equal(a.sample, b.sample) for a, b in zip(trials, again, strict=True)):
            raise InputError(
                f"The population {name} is not repeatable: the same `rng` gave another sample. It has a generator "
                f"or a state of its own, which workers and resumed runs would repeat. {ADVICE}"
            )
        first = trials[0].sample
        if not all(_equal(first, trial.sample) for trial in trials):
            return _remarks(population, n, name, trials)
        if len(numbers) * n > 10**6 or len(numbers) >= MOST_TRIED:
            break
        numbers = range(min(8 * len(numbers), MOST_TRIED))
        trials = _trials(population, n, name, numbers)
    may_be_rare_event = any(len(np.unique(column)) == 1 for column in first.values())
    if not (may_be_rare_event and trials[0].drew):
        raise InputError(
            f"The population {name} gives the same sample whatever `rng` it is given, as a fixed seed or "
            f"random_state would make it. {ADVICE}"
        )
    return []


def _reals(column: Column) -> Floats:
    """The distinct values that are no round numbers, so that two samples do not share one by chance."""
    values = column[np.isfinite(column)].astype(float) if column.dtype.kind == "f" else np.empty(0)
    return np.unique(values[values != values.round(6)])


def _remarks(population: Population, n: int, name: str, trials: list[_Trial]) -> list[str]:
    """A fixed design, historical controls and systematic sampling all look like a seed that is partly fixed."""
    first, remarks = trials[0].sample, []
    for column, values in first.items():
        if _is_fixed_real(column, trials):
            remarks.append(f"{column} is the same in every sample")
            continue
        shared = reduce(np.intersect1d, (_reals(trial.sample.get(column, values)) for trial in trials))
        if len(trials) >= MOST_REPEATED and len(shared) > 2:
            remarks.append(f"{len(shared):,} values of {column} are in every sample")
    if not remarks and any(len(_reals(values)) >= max(LEAST_REALS, len(values)) for values in first.values()):
        more = range(len(trials), min(MOST_COMPARED, 10**5 // n))
        samples = [trial.sample for trial in (*trials, *(_trials(population, n, name, more) if more else ()))]
        if len({b"".join(x.tobytes() for x in sample.values()) for sample in samples}) < len(samples):
            remarks.append("whole samples repeat, as they would if it chose among only a few seeds")
    return remarks


def _is_fixed_real(name: str, trials: list[_Trial]) -> bool:
    column = trials[0].sample[name]
    is_real = column.dtype.kind == "f" and len(np.unique(column[column != np.rint(column)])) > 2
    return is_real and all(_equal({name: column}, {name: trial.sample.get(name, column)}) for trial in trials)
