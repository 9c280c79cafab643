"""Finding the truth: given by the user, known to the population, or simulated at a very large n."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from covsim import usercode
from covsim.contracts import Floats, Population, Statistic, Truth
from covsim.errors import InputError, Unsuitable, describe, unknown
from covsim.populations import Function as FunctionPopulation
from covsim.study import entries, importing
from covsim.study.simulated_truth import CannotSimulate, MayBeBiased, Simulation
from covsim.study.sweeps import Choice, call_with_known

SIMULATE = "simulate"  # as a truth: take the statistic's large-sample value, where no exact one is known


@dataclass
class Truths:
    """Finds truths, and sees that one given number is not taken for several different things."""

    given: Any  # the study's own `truth`
    rough: bool = False  # a value near the truth will do, as when two methods are only compared
    labels: set[str] = field(default_factory=set)  # of all the study's populations and statistics
    _unused: list[str] = field(
        default_factory=list
    )  # keys that are none of those, in the last mapping that gave nothing
    _served: dict[Any, list[Any]] = field(default_factory=lambda: defaultdict(list))
    _found: dict[Any, Truth | str | None] = field(default_factory=dict)  # exact or given; `SIMULATE`; or neither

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
                    self._unused += [] if label else [str(key) for key in value if key not in self.labels]
                    where, value = f"{where}.{label}", value.get(label)
                else:
                    value, follows_parameters = _evaluate(value, population.component, bound, where), True
            if isinstance(value, str) and value == SIMULATE:
                return SIMULATE
            if value is not None:
                truth = Truth(_as_terms(value, bound.terms, where))
                self._served[where].append((population, statistic, bound, n, truth, follows_parameters))
                return truth
        return None

    def check_sharing(self) -> None:
        for where, uses in self._served.items():
            # A function may serve one statistic over a sweep, if it answers to the swept parameter.
            answers = {(use[0].label, use[4].values.tobytes()) for use in uses}
            one_family = len({use[1].name for use in uses}) == 1 and len(answers) == len(uses)
            if len({use[1].label for use in uses}) > 1 and not one_family:
                named = ", ".join(sorted({use[1].label for use in uses}))
                raise InputError(
                    f"{where} is one value, but would serve {named}. Give a mapping from each to its truth."
                )
            if len({use[0].label for use in uses}) > 1:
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
            return replace(
                given, note=f"the given truth {given.values[0]:g} is used, not the exact {known.values[0]:g}"
            )
    return given


def _is_leaf(value: Any, terms: tuple[str, ...], labels: tuple[str, ...]) -> bool:
    if hasattr(value, "keys"):
        keys = set(map(str, value.keys()))
        return not isinstance(value, Mapping) or (bool(keys & set(terms)) and not keys & set(labels))
    return not callable(value) and not (isinstance(value, str) and ":" in value)


def _evaluate(function: Any, population: Population, statistic: Statistic, where: str) -> Any:
    function = importing.resolve(function) if isinstance(function, str) else function
    values = entries.parameters_of(statistic) | entries.parameters_of(population)
    if isinstance(population, FunctionPopulation):
        parameters = usercode.parameters_of(population.call).items()
        defaults = {name: p.default for name, p in parameters if p.default is not p.empty}
        values = entries.parameters_of(statistic) | defaults | population.parameters
    try:
        return call_with_known(function, values)
    except Exception as error:
        raise InputError(f"{where} raised {describe(error)}.") from None


def _as_terms(value: Any, terms: tuple[str, ...], where: str) -> Floats:
    try:
        if hasattr(value, "keys"):
            named = {str(key): item for key, item in value.items()}
            value = [named[term] for term in terms]
        values = np.array(value, dtype=float).reshape(len(terms))
    except (KeyError, TypeError, ValueError):
        values = np.array([np.nan])
    if not np.isfinite(values).all():
        wanted = "a finite number" if len(terms) == 1 else f"a finite number for each of {', '.join(terms[:20])}"
        raise InputError(f"{where}={str(value)[:80]} is not valid: it must be {wanted}.")
    return values
