"""Finding the truth: given by the user, known to the population, or simulated at a very large n."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from covsim import usercode
from covsim.contracts import DrawnTruth, Population, Statistic, Truth, UserFunction
from covsim.errors import InputError, Unsuitable, describe, unknown
from covsim.populations import Function as FunctionPopulation
from covsim.study import entries, importing
from covsim.study.cell import Cell
from covsim.study.choices import Choice
from covsim.study.simulated_truth import CannotSimulate, MayBeBiased, Simulation

SIMULATE = "simulate"  # as a truth: take the statistic's large-sample value, where no exact one is known


class Wanted(NamedTuple):
    """The truth of some terms of a statistic, for one population."""

    population: Choice[Population]
    statistic: Choice[Statistic]
    terms: tuple[str, ...]
    n: int
    estimand: str | None  # the study's, if its statistics share one
    defining: Statistic | None  # whose value in the population the truth is, as prepared for that
    drawn: DrawnTruth | None  # with the first sample
    rival: str | None  # a method that does not use the statistic
    is_needed: Callable[[], bool]  # tests alone do without

    @property
    def names(self) -> tuple[str, ...]:
        """What the estimand may be called."""
        return (self.estimand,) if self.estimand else (self.statistic.label, self.statistic.name)

    @property
    def drawn_as(self) -> dict[str, str]:
        """For each term whose truth the samples carry, the name that it has there."""
        offered = self.drawn.terms if self.drawn else ()
        if len(self.terms) == 1:
            found = [name for name in (*self.terms, *self.names, "value") if name in offered]
            return dict(zip(self.terms, found, strict=False))
        if offered == tuple(map(str, range(len(self.terms)))):
            return dict(zip(self.terms, offered, strict=True))
        return {term: term for term in self.terms if term in offered}


class Aim(NamedTuple):
    """The terms that are kept, and their truth. It is NaN where it is not known, or drawn with an unknown mean."""

    terms: tuple[str, ...]
    truth: Truth


class _Use(NamedTuple):
    """One of the things that a given truth was taken for."""

    wanted: Wanted
    aim: Aim
    follows_parameters: bool  # it came from a function of the population's


class Truths:
    """Finds truths, and sees that one given number is not taken for several different things.

    `given` is the study's own `truth`. With `rough`, a value near the truth will do, as for comparing two methods.
    """

    def __init__(self, given: object = None, rough: bool = False) -> None:
        self.given = given
        self.rough = rough
        self.labels: set[str] = set()  # of all the study's populations and statistics
        self._terms: set[str] = set()  # of all its statistics
        self._chosen: set[str] = set()  # the keys of mappings that left terms out
        self._follows_n = False  # the last one that was given came from a function of n
        self._unused: list[str] = []  # keys that are no label, in the last mapping that gave nothing
        self._served: dict[str, list[_Use]] = defaultdict(list)  # by where the truth was given
        self._found: dict[tuple[object, ...], Aim | str | None] = {}  # exact or given; `SIMULATE`; or neither

    def find(self, wanted: Wanted) -> Aim:
        """It raises `Unsuitable` where there is no such thing, as for the mean of a Cauchy distribution."""
        population, statistic = wanted.population, wanted.statistic
        self._terms.update(wanted.terms, wanted.defining.terms if wanted.defining else ())
        key = (population.identity, population.label, statistic.identity, statistic.label, wanted.terms)
        found = self._found.get(key)
        if key not in self._found:
            self._follows_n = False
            given = self._from_user(wanted)
            found = _noted(given, wanted) if isinstance(given, Aim) else self._known(wanted) or given
            if not self._follows_n:
                self._found[key] = found
        if isinstance(found, Aim):
            return found
        if found is None and self._unused:
            raise unknown("label in `truth`:", self._unused[0], {*self.labels, *wanted.terms} - {"value"})
        if found is None and not wanted.is_needed():
            return _without_truth(wanted)
        return self._simulated(wanted, is_asked=found == SIMULATE)

    def _known(self, wanted: Wanted) -> Aim | None:
        if wanted.drawn and isinstance(wanted.population.component, FunctionPopulation):
            terms = tuple(wanted.drawn_as)
            if not terms:
                raise InputError(
                    f"The samples of {wanted.population.label} carry the truth of {', '.join(wanted.drawn.terms[:9])}, "
                    f"but the terms are {', '.join(wanted.terms[:9])}. Give `Sample` a mapping from those."
                )
            aim = Aim(terms, Truth(np.full(len(terms), np.nan), is_drawn=True))
            if list(wanted.drawn_as.values()) == ["value"]:
                self._served[f"The truth that {wanted.population.name} draws"].append(_Use(wanted, aim, True))
            return aim
        try:
            return _exact(wanted)
        except Unsuitable:
            if wanted.is_needed():
                raise
            return _without_truth(wanted)

    def _simulated(self, wanted: Wanted, is_asked: bool) -> Aim:
        population, name = wanted.population, wanted.names[-1]
        if wanted.defining is None:
            of = f" of {wanted.estimand}" if wanted.estimand else ""
            raise InputError(
                f"The truth{of} is not known for {population.label}. Give it as `truth`: a number, a mapping by "
                "term, or a function of the population's parameters. Or name a statistic for it, as in estimand=mean."
            )
        unknown_truth = f"The truth of {wanted.names[0]} for {population.label} is not known"
        give = f"Give it as `truth`: a number, or a mapping such as {{{population.name}: {{{name}: 1.5}}}}."
        is_unasked = not (is_asked or self.rough)
        must_be_plain = is_unasked and population.component.is_users_generator
        simulation = Simulation(population.component, wanted.defining, wanted.n, must_be_plain)
        try:
            if is_unasked and wanted.rival and not wanted.estimand:
                raise MayBeBiased(f"the method {wanted.rival} does not use that statistic")
            return _for_terms(simulation.rough() if self.rough else simulation.truth(), wanted)
        except MayBeBiased as reason:
            raise InputError(
                f"{unknown_truth}. Since {reason}, the statistic's own value in large samples may be biased for what "
                f"you aim at. {give} Or, if that value is what you aim at, say truth=simulate."
            ) from None
        except CannotSimulate as reason:
            raise InputError(f"{unknown_truth}, and {reason}. {give}") from None

    def _from_user(self, wanted: Wanted) -> Aim | str | None:
        population = wanted.population
        sources = {
            "truth": self.given,
            f"statistic.{wanted.names[-1]}.truth": getattr(wanted.defining, "given_truth", None),
            f"population.{population.name}.truth": getattr(population.component, "truth", None),
        }
        labels = (population.label, population.name, *(name for name in wanted.names if name not in wanted.terms))
        self._unused = []
        for where, value in sources.items():
            follows_parameters = False
            while value is not None and not _is_leaf(value, wanted.terms, labels):
                if isinstance(value, Mapping):
                    label = next((label for label in labels if label in value), "")
                    if not label:
                        self._unused += [str(key) for key in value if key not in self.labels]
                    where += f".{label}"
                    value = value.get(label)
                else:
                    function = importing.resolve(value) if isinstance(value, str) else cast(UserFunction, value)
                    self._follows_n |= "n" in usercode.parameters_of(function)
                    value = _evaluate(function, wanted, where)
                    follows_parameters = True
            if isinstance(value, str) and value == SIMULATE:
                return SIMULATE
            if value is not None:
                aim = _as_aim(value, wanted.terms, where)
                if aim.terms != wanted.terms:
                    self._chosen.update(map(str, cast(Mapping[object, object], value).keys()))
                self._served[where].append(_Use(wanted, aim, follows_parameters))
                return aim
        return None

    def check_sharing(self) -> None:
        """Refuse a given truth that served several statistics, or populations that it does not fit."""
        for term in sorted(self._chosen - self._terms):
            raise unknown(
                "term in `truth`:", term, self._terms, "If a method gives it only rarely, list it in `terms`."
            )
        for where, uses in self._served.items():
            statistics = sorted({use.wanted.names[0] for use in uses})
            # A function may serve one statistic over a sweep, if it answers to the swept parameter.
            answers = {(use.wanted.population.label, use.wanted.n, use.aim.truth.values.tobytes()) for use in uses}
            follows_a_sweep = len({use.wanted.statistic.name for use in uses}) == 1 and len(answers) == len(uses)
            if len(statistics) > 1 and not follows_a_sweep:
                raise InputError(
                    f"{where} is one value, but would serve {', '.join(statistics)}. Give a mapping from each to its "
                    "truth; or, if they all aim at one thing, name that in `estimand`."
                )
            if len({use.wanted.population.label for use in uses}) > 1:
                for wanted, aim, follows_parameters in uses:
                    if not follows_parameters and _is_contradicted(wanted, aim):
                        raise InputError(
                            f"{where} serves several populations, but is not what {wanted.names[0]} tends to for "
                            f"{wanted.population.label}. Give a mapping from each population, or a function of its "
                            "parameters; either is taken as it is, also for a biased statistic."
                        )


class NoTruths(Truths):
    """For when no interval will be scored."""

    def find(self, wanted: Wanted) -> Aim:
        return Aim(wanted.terms, Truth(np.zeros(len(wanted.terms))))


class StoredTruths(Truths):
    """Those that a run has found before, so that none is simulated again."""

    def __init__(self, cells: Iterable[Cell]) -> None:
        super().__init__()
        self.cells: dict[tuple[str, str], list[Cell]] = defaultdict(list)
        for cell in cells:
            self.cells[cell.labels.population, cell.labels.statistic].append(cell)

    def find(self, wanted: Wanted) -> Aim:
        cells = self.cells[wanted.population.label, wanted.statistic.label]
        cells = [cell for cell in cells if cell.labels.n in (wanted.n, None) and set(cell.terms) <= set(wanted.terms)]
        if not cells:
            raise Unsuitable("it has no stored cell")
        values = {term: value for cell in cells for term, value in zip(cell.terms, cell.truth, strict=True)}
        terms = tuple(term for term in wanted.terms if term in values)
        return Aim(terms, Truth(np.array([values[term] for term in terms], float), is_drawn=cells[0].has_drawn_truth))


def _without_truth(wanted: Wanted) -> Aim:
    return Aim(wanted.terms, Truth(np.full(len(wanted.terms), np.nan)))


def _places(terms: Sequence[str], defining: Statistic) -> dict[str, int]:
    """Of those terms among the statistic's. Where each side has one, they are the same, whatever their names."""
    if len(terms) == len(defining.terms) == 1:
        return {terms[0]: 0}
    places = {term: place for place, term in enumerate(defining.terms)}
    return {term: places[term] for term in terms if term in places}


def _for_terms(truth: Truth, wanted: Wanted) -> Aim:
    assert wanted.defining
    places = _places(wanted.terms, wanted.defining)
    if not places:
        raise Unsuitable(f"it has none of the terms of the estimand {wanted.estimand}")
    kept = list(places.values())
    mcse = np.broadcast_to(truth.mcse, truth.values.shape)[kept]
    return Aim(tuple(places), replace(truth, values=truth.values[kept], mcse=mcse))


def _exact(wanted: Wanted) -> Aim | None:
    population, statistic = wanted.population.component, wanted.defining
    if statistic is None or population.outgrew_its_truth or statistic.outgrew_its_truth:
        return None
    truth = statistic.truth(population)
    return _for_terms(truth, wanted) if truth else None


def _is_contradicted(wanted: Wanted, aim: Aim) -> bool:
    places = _places(aim.terms, wanted.defining) if wanted.defining else {}
    if wanted.defining is None or len(places) < len(aim.terms):
        return False
    simulation = Simulation(wanted.population.component, wanted.defining, wanted.n)
    return simulation.contradicts(aim.truth.values, list(places.values()))


def _noted(given: Aim, wanted: Wanted) -> Aim:
    """A given truth wins, but not in silence where covsim knows another."""
    note = ""
    if wanted.drawn and isinstance(wanted.population.component, FunctionPopulation):
        note = "the given truth is used, not the one that each sample carries"
    with suppress(Unsuitable):
        is_knowable = wanted.defining and not wanted.defining.is_user_code
        known = _exact(wanted._replace(terms=given.terms)) if is_knowable else None
        if known and known.terms == given.terms:
            differs = ~np.isclose(given.truth.values, known.truth.values, rtol=1e-6, atol=0)
            if differs.any():
                ours, theirs = (aim.truth.values[differs][0] for aim in (known, given))
                note = f"the given truth {theirs:g} is used, not the exact {ours:g}"
    return given._replace(truth=replace(given.truth, note=note))


def _is_leaf(value: object, terms: tuple[str, ...], labels: tuple[str, ...]) -> bool:
    """Whether it is the truth itself, and neither a mapping by label nor a function."""
    if hasattr(value, "keys"):
        keys = set(map(str, value.keys()))
        return not isinstance(value, Mapping) or (bool(keys & set(terms)) and not keys & set(labels))
    return not callable(value) and not (isinstance(value, str) and ":" in value)


def _evaluate(function: UserFunction, wanted: Wanted, where: str) -> object:
    population, statistic = wanted.population.component, wanted.defining or wanted.statistic.component
    values = entries.parameters_of(statistic) | entries.parameters_of(population)
    if isinstance(population, FunctionPopulation):
        parameters = usercode.parameters_of(population.call).items()
        defaults = {name: p.default for name, p in parameters if p.default is not p.empty}
        values = entries.parameters_of(statistic) | defaults | population.parameters
    if "n" in usercode.parameters_of(function):
        values = {"n": wanted.n} | values
    try:
        return function(**usercode.only_named(function, values))
    except Exception as error:
        raise InputError(f"{where} raised {describe(error)}.") from None


def _as_aim(value: Any, terms: tuple[str, ...], where: str) -> Aim:
    """A mapping keeps just the terms that it has."""
    try:
        if hasattr(value, "keys"):
            named = {str(key): item for key, item in value.items()}
            terms = tuple(term for term in terms if term in named) or terms
            value = [named[term] for term in terms]
        values = np.array(value, dtype=float).reshape(len(terms))
    except KeyError, TypeError, ValueError:
        values = np.array([np.nan])
    if not np.isfinite(values).all():
        wanted = "a finite number" if len(terms) == 1 else f"a finite number for each of {', '.join(terms[:20])}"
        some = "" if len(terms) == 1 else " A mapping by term keeps just those terms."
        raise InputError(f"{where}={str(value)[:80]} is not valid: it must be {wanted}.{some}")
    return Aim(terms, Truth(values))
