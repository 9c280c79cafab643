"""Finding the truth: given by the user, known to the population, or simulated at a very large n."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from covsim import usercode
from covsim.contracts import Floats, Population, Statistic, Truth
from covsim.errors import InputError, Unsuitable, describe, unknown
from covsim.populations import Function as FunctionPopulation
from covsim.study import entries, importing
from covsim.study.choices import Choice
from covsim.study.simulated_truth import CannotSimulate, MayBeBiased, Simulation

SIMULATE = "simulate"  # as a truth: take the statistic's large-sample value, where no exact one is known


class _Use(NamedTuple):
    """One of the things that a given truth was taken for."""

    population: Choice[Population]
    statistic: Choice[Statistic]
    bound: Statistic
    n: int
    truth: Truth
    follows_parameters: bool  # it came from a function of the population's


class Truths:
    """Finds truths, and sees that one given number is not taken for several different things.

    `given` is the study's own `truth`. With `rough`, a value near the truth will do, as for comparing two methods.
    """

    def __init__(self, given: object = None, rough: bool = False) -> None:
        self.given = given
        self.rough = rough
        self.labels: set[str] = set()  # of all the study's populations and statistics
        self._unused: list[str] = []  # keys that are none of those, in the last mapping that gave nothing
        self._served: dict[str, list[_Use]] = defaultdict(list)  # by where the truth was given
        self._found: dict[tuple[object, ...], Truth | str | None] = {}  # exact or given; `SIMULATE`; or neither

    def find(
        self, population: Choice[Population], statistic: Choice[Statistic], bound: Statistic, n: int, rival: str | None
    ) -> Truth:
        """`bound` is the statistic as prepared for this population. `rival` is a method that does not use it."""
        key = (population.identity, population.label, statistic.identity, statistic.label, bound.terms)
        if key not in self._found:
            given = self._from_user(population, statistic, bound, n)
            if isinstance(given, Truth):
                self._found[key] = _noted(given, population.component, bound)
            else:
                self._found[key] = _exact(population.component, bound) or given
        found = self._found[key]
        if isinstance(found, Truth):
            return found
        if found is None and self._unused:
            raise unknown("label in `truth`:", self._unused[0], self.labels)
        unknown_truth = f"The truth of {statistic.label} for {population.label} is not known"
        give = f"Give it as `truth`: a number, or a mapping such as {{{population.name}: {{{statistic.name}: 1.5}}}}."
        is_unasked = found != SIMULATE and not self.rough
        simulation = Simulation(population.component, bound, n, is_unasked and population.component.is_users_generator)
        try:
            if is_unasked and rival:
                raise MayBeBiased(f"the method {rival} does not use that statistic")
            return simulation.rough() if self.rough else simulation.truth()
        except MayBeBiased as reason:
            raise InputError(
                f"{unknown_truth}. Since {reason}, the statistic's own value in large samples may be biased for what "
                f"you aim at. {give} Or, if that value is what you aim at, say truth=simulate."
            ) from None
        except CannotSimulate as reason:
            raise InputError(f"{unknown_truth}, and {reason}. {give}") from None

    def _from_user(
        self, population: Choice[Population], statistic: Choice[Statistic], bound: Statistic, n: int
    ) -> Truth | str | None:
        sources = {
            "truth": self.given,
            f"statistic.{statistic.name}.truth": getattr(bound, "given_truth", None),
            f"population.{population.name}.truth": getattr(population.component, "truth", None),
        }
        labels = (population.label, population.name, statistic.label, statistic.name)
        self._unused = []
        for where, value in sources.items():
            follows_parameters = False
            while value is not None and not _is_leaf(value, bound.terms, labels):
                if isinstance(value, Mapping):
                    label = next((label for label in labels if label in value), "")
                    if not label:
                        self._unused += [str(key) for key in value if key not in self.labels]
                    where += f".{label}"
                    value = value.get(label)
                else:
                    value = _evaluate(value, population.component, bound, where)
                    follows_parameters = True
            if isinstance(value, str) and value == SIMULATE:
                return SIMULATE
            if value is not None:
                truth = Truth(_as_terms(value, bound.terms, where))
                self._served[where].append(_Use(population, statistic, bound, n, truth, follows_parameters))
                return truth
        return None

    def check_sharing(self) -> None:
        """Refuse a given truth that served several statistics, or populations that it does not fit."""
        for where, uses in self._served.items():
            statistics = sorted({use.statistic.label for use in uses})
            # A function may serve one statistic over a sweep, if it answers to the swept parameter.
            answers = {(use.population.label, use.truth.values.tobytes()) for use in uses}
            follows_a_sweep = len({use.statistic.name for use in uses}) == 1 and len(answers) == len(uses)
            if len(statistics) > 1 and not follows_a_sweep:
                raise InputError(
                    f"{where} is one value, but would serve {', '.join(statistics)}. "
                    "Give a mapping from each to its truth."
                )
            if len({use.population.label for use in uses}) > 1:
                for population, statistic, bound, n, truth, follows_parameters in uses:
                    if not follows_parameters and Simulation(population.component, bound, n).contradicts(truth):
                        raise InputError(
                            f"{where} serves several populations, but is not what {statistic.label} tends to for "
                            f"{population.label}. Give a mapping from each population, or a function of its "
                            "parameters; either is taken as it is, also for a biased statistic."
                        )


class NoTruths(Truths):
    """For when no interval will be scored, or the truths are already stored."""

    def find(
        self, population: Choice[Population], statistic: Choice[Statistic], bound: Statistic, n: int, rival: str | None
    ) -> Truth:
        return Truth(np.zeros(len(bound.terms)))


def _exact(population: Population, statistic: Statistic) -> Truth | None:
    return None if population.outgrew_its_truth or statistic.outgrew_its_truth else statistic.truth(population)


def _noted(given: Truth, population: Population, statistic: Statistic) -> Truth:
    """A given truth wins, but not in silence where covsim knows another."""
    with suppress(Unsuitable):
        known = None if statistic.is_user_code else _exact(population, statistic)
        if known and not np.allclose(given.values, known.values, rtol=1e-6, atol=0):
            note = f"the given truth {given.values[0]:g} is used, not the exact {known.values[0]:g}"
            return replace(given, note=note)
    return given


def _is_leaf(value: object, terms: tuple[str, ...], labels: tuple[str, ...]) -> bool:
    """Whether it is the truth itself, and neither a mapping by label nor a function."""
    if hasattr(value, "keys"):
        keys = set(map(str, value.keys()))
        return not isinstance(value, Mapping) or (bool(keys & set(terms)) and not keys & set(labels))
    return not callable(value) and not (isinstance(value, str) and ":" in value)


def _evaluate(function: Any, population: Population, statistic: Statistic, where: str) -> object:
    function = importing.resolve(function) if isinstance(function, str) else function
    values = entries.parameters_of(statistic) | entries.parameters_of(population)
    if isinstance(population, FunctionPopulation):
        parameters = usercode.parameters_of(population.call).items()
        defaults = {name: p.default for name, p in parameters if p.default is not p.empty}
        values = entries.parameters_of(statistic) | defaults | population.parameters
    try:
        return function(**usercode.only_named(function, values))
    except Exception as error:
        raise InputError(f"{where} raised {describe(error)}.") from None


def _as_terms(value: Any, terms: tuple[str, ...], where: str) -> Floats:
    try:
        if hasattr(value, "keys"):
            named = {str(key): item for key, item in value.items()}
            value = [named[term] for term in terms]
        values = np.array(value, dtype=float).reshape(len(terms))
    except KeyError, TypeError, ValueError:
        values = np.array([np.nan])
    if not np.isfinite(values).all():
        wanted = "a finite number" if len(terms) == 1 else f"a finite number for each of {', '.join(terms[:20])}"
        raise InputError(f"{where}={str(value)[:80]} is not valid: it must be {wanted}.")
    return values
