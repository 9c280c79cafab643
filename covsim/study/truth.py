"""Finding the truth: given by the user, known to the population, or simulated at a very large n."""

import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from covsim import usercode
from covsim.contracts import ROUNDING, Floats, Population, Samples, Statistic, Truth
from covsim.errors import InputError, Unsuitable, describe, unknown
from covsim.populations import Function as FunctionPopulation
from covsim.streams import Streams, digest
from covsim.study import entries, importing
from covsim.study.components import Choice, call_with_known

ACCURACY = 0.005  # of the estimate's standard deviation
BATCHES = 40
PATIENCE = 60.0  # seconds that one truth may take
LARGEST_SAMPLE = 2 * 10**7


class _CannotSimulate(Exception):
    pass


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
    _exact: dict[Any, Truth | None] = field(default_factory=dict)

    def find(self, population: Choice[Population], statistic: Choice[Statistic], bound: Statistic, n: int) -> Truth:
        """`bound` is the statistic as prepared for this population."""
        key = (population.identity, population.label, statistic.identity, statistic.label, bound.terms)
        if key not in self._exact:
            given = self._from_user(population, statistic, bound, n)
            self._exact[key] = (
                _noted(given, population.component, bound) if given else bound.truth(population.component)
            )
        if self._exact[key] is None and self._unused:
            raise unknown("label in `truth`:", self._unused[0], self.labels)
        try:
            simulation = _Simulation(population.component, bound, n)
            return self._exact[key] or (simulation.rough() if self.rough else simulation.truth())
        except _CannotSimulate as reason:
            raise InputError(
                f"The truth of {statistic.label} for {population.label} is not known, and {reason}. Give it as "
                f"`truth`: a number, or a mapping such as {{{population.name}: {{{statistic.name}: 1.5}}}}."
            ) from None

    def _from_user(
        self, population: Choice[Population], statistic: Choice[Statistic], bound: Statistic, n: int
    ) -> Truth | None:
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
                    if not follows_parameters and _Simulation(population.component, bound, n).contradicts(truth):
                        raise InputError(
                            f"{where} serves several populations, but is not the truth of {statistic.label} for "
                            f"{population.label}. Give a mapping from each population, or a function of its parameters."
                        )


class NoTruths(Truths):
    """For when no interval will be scored, or the truths are already stored."""

    def find(self, population: Choice[Population], statistic: Choice[Statistic], bound: Statistic, n: int) -> Truth:
        return Truth(np.zeros(len(bound.terms)))


def _noted(given: Truth, population: Population, statistic: Statistic) -> Truth:
    """A given truth wins, but not in silence where covsim knows another."""
    with suppress(Unsuitable):
        known = None if statistic.is_user_code else statistic.truth(population)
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


def _finite(values: Floats) -> list[Floats]:
    return [column[np.isfinite(column)] for column in values.T]


def _magnitude(values: Floats) -> int:
    return int(np.log10(np.abs(values).max() or 1))


class _Simulation:
    """The statistic on ever larger samples. It depends on no seed of the study's."""

    def __init__(self, population: Population, statistic: Statistic, n: int) -> None:
        self.population, self.statistic, self.n = population, statistic, n
        self.started = time.monotonic()

    def _samples(self, size: int, experiments: int, counter: int) -> Samples:
        streams = Streams.named(digest("truth", size, counter), range(experiments))
        columns = self.population.draw(next(streams.generators()), experiments, size)
        return Samples.of(columns, streams.child("statistic"), self.population.design)

    def _values(self, size: int, count: int) -> Floats:
        together = max(1, 2**18 // size)
        with np.errstate(all="ignore"):
            batches = (self._samples(size, min(together, count - at), at) for at in range(0, count, together))
            return np.concatenate([self.statistic.compute(samples) for samples in batches])

    def _afford(self, size: int, count: int) -> None:
        """Work up to `size`, so that a statistic that is slow in n is found out before it fills the memory."""
        if size > LARGEST_SAMPLE:
            raise _CannotSimulate("simulating it would need too large a sample")
        tried, before = self.n, np.inf
        while tried * 4 < size:
            tried *= 4
            samples, start = self._samples(tried, 1, 0), time.process_time()
            with np.errstate(all="ignore"):
                self.statistic.compute(samples)
            took = time.process_time() - start
            growth = np.clip(np.log(took / before + 1e-9) / np.log(4), 1, 2) if before > 0.005 else 1
            if took > 0.1 and count * took * (size / tried) ** growth > PATIENCE:
                raise _CannotSimulate("simulating it would take too long")
            before = took

    def _mean(self, size: int, count: int) -> tuple[Floats, Floats]:
        self._afford(size, count)
        values = self._values(size, count)
        if not np.isfinite(values).all():
            raise _CannotSimulate("the statistic is undefined on a large sample")
        return values.mean(axis=0), values.std(axis=0, ddof=1) / np.sqrt(count)

    def _spread(self) -> Floats:
        """The estimate's sd, or less where a few wild estimates would flatter it."""
        values = np.ma.masked_invalid(self._values(self.n, 400)).filled(np.nan)
        if (np.isfinite(values).sum(axis=0) < 20).any():
            raise _CannotSimulate("the statistic is undefined on most samples")
        if any(
            len(np.unique(column.round(12 - _magnitude(column)))) < 0.98 * len(column) for column in _finite(values)
        ):
            raise _CannotSimulate("a simulated one is not exact enough where the statistic is discrete")
        low, high = np.nanquantile(values, [0.025, 0.975], axis=0)
        return np.minimum(np.nanstd(values, axis=0), (high - low) / 3)

    def _has_atoms(self) -> bool:
        samples = self._samples(max(5000, self.n), 1, 0)
        laws = [self.population.law(name) for name in samples.measured]
        if all(laws):
            return all(law.has_atoms for law in laws if law)
        return all(len(np.unique(samples.columns[name])) < 0.995 * samples.n for name in samples.measured)

    def truth(self) -> Truth:
        if self._has_atoms():
            raise _CannotSimulate("a simulated one is not exact enough where the distribution is discrete")
        # 0.85 leaves room for the error of the two standard deviations that are compared.
        allowed, size = 0.85 * ACCURACY * self._spread(), int(2 * self.n / ACCURACY**2 / BATCHES)
        value, mcse = self._mean(size, BATCHES)
        smaller, smaller_mcse = self._mean(size // 4, BATCHES)
        slack = allowed + ROUNDING * np.abs(value)
        if (np.abs(value - smaller) > 5 * np.hypot(mcse, smaller_mcse) + slack).any() or (mcse > 5 * slack).any():
            raise _CannotSimulate("the statistic does not settle as n grows")
        count = BATCHES
        while (mcse > slack).any():
            count = int(count * 1.3 * np.max(mcse / slack) ** 2)
            if count > 50 * BATCHES or time.monotonic() - self.started > PATIENCE:
                raise _CannotSimulate("simulating it would take too long")
            value, mcse = self._mean(size, count)
        return Truth(value, mcse)

    def rough(self) -> Truth:
        return Truth(*self._mean(200 * self.n, 20))

    def contradicts(self, truth: Truth) -> bool:
        try:
            rough = self.rough()
        except _CannotSimulate:
            return True
        return bool((np.abs(rough.values - truth.values) > 8 * rough.mcse + 1e-9 * np.abs(rough.values)).any())
