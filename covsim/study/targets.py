"""What the cells of one population, n and statistic share: their samples, the methods that suit, and the truth."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from covsim.contracts import Method, Population, Samples, Scheme, Setting, Statistic, require
from covsim.contracts.outcomes import STANDARD
from covsim.errors import InputError, Unsuitable
from covsim.methods import Function
from covsim.statistics import Function as FunctionStatistic
from covsim.statistics.unstated import Unstated
from covsim.streams import digest
from covsim.study.catalogue import built_in_names
from covsim.study.choices import Choice, Grid
from covsim.study.glimpse import MOST_TRIED, Glimpse
from covsim.study.identity import fingerprint
from covsim.study.labels import AT_TRUTH
from covsim.study.serving import is_meant_for
from covsim.study.settings import Settings
from covsim.study.sources import Source
from covsim.study.study import ALGORITHM, Skip
from covsim.study.sweeps import Sweep
from covsim.study.truth import Aim, Truths, Wanted
from covsim.usercode import never_works


class Drawn(NamedTuple):
    """A population at one n, with its first sample. `n` is None for one that takes none."""

    scenario: str | None
    population: Choice[Population]
    n: int | None
    source: Source
    example: Samples


class Procedure(NamedTuple):
    """A method, with its scheme if it has one; both as prepared for the target."""

    scheme: Choice[Scheme] | None
    method: Choice[Method]
    seen: Glimpse


def statistics_of(grid: Grid, estimand: str | None) -> list[Choice[Statistic]]:
    """With a stand-in for the methods that use none, unless the study's statistic is what names their truth."""
    if grid.statistic and not estimand:
        return list(grid.statistic)
    return [*grid.statistic, Choice(estimand or "value", Unstated())]


@dataclass
class Target:
    """Making one raises `Unsuitable` if the statistic makes no sense for the population."""

    drawn: Drawn
    statistic: Choice[Statistic]
    grid: Grid
    settings: Settings

    def __post_init__(self) -> None:
        drawn, population = self.drawn, self.drawn.population.component
        self.skips: list[Skip] = []  # of schemes and methods
        self.unprepared: dict[str, str] = {}  # by method, why its arguments cannot be filled here
        is_even = self.is_unstated or not drawn.example.is_ragged
        require(is_even, "a statistic needs columns of one length; give groups as rows, with their labels in `group`")
        self.setting = Setting(population, drawn.example, self.statistic.component.prepared(population, drawn.example))
        drawn.source.check(self.setting)
        self.setting.statistic.check(self.setting)
        self.procedures = list(self._procedures())
        if self.is_unstated:
            self.setting = replace(self.setting, statistic=Unstated(named=self._terms_seen()))

    def _terms_seen(self) -> tuple[str, ...]:
        """A method that lacks some is tried for longer, since it may give them only now and then."""
        chosen = self.settings.terms or []
        every = {*chosen, *(term for one in self.procedures for term in one.seen.terms)}
        for one in (one for one in self.procedures if one.seen.terms):
            one.seen.look_for(every)
        seen = (term for one in self.procedures for term in one.seen.terms)
        return tuple(dict.fromkeys([*seen, *chosen])) or ("value",)

    @property
    def is_unstated(self) -> bool:
        """Whether it is for methods that use no statistic."""
        return isinstance(self.statistic.component, Unstated)

    @cached_property
    def key(self) -> str:
        """What its cells' keys are made from."""
        _, population, _, source, example = self.drawn
        key = digest(ALGORITHM, source.stream, population.identity, fingerprint(example), self.statistic.identity)
        return digest(key, example.levels) if example.levels else key

    @cached_property
    def true_se(self) -> float | None:
        """The estimate's, where the population knows it."""
        return self.setting.statistic.true_se(self.setting.population, self.drawn.source.n)

    def skip(self, reason: Unsuitable, scheme: str | None = None, method: str | None = None) -> None:
        """Note a scheme or method that makes no sense here."""
        scenario, population, n, *_ = self.drawn
        statistic = None if self.is_unstated else self.statistic.label
        self.skips.append(Skip(population.label, statistic, n, scheme, method, str(reason), scenario))

    def _methods(self) -> Iterator[Choice[Method]]:
        """Those that go with this statistic, prepared for the sample."""
        for method in self.grid.method:
            try:
                prepared = method.component.prepared(self.setting)
            except Unsuitable as reason:
                self.unprepared[method.label] = str(reason)
                self.skip(reason, method=method.label)
                continue
            needs_one = prepared.uses_statistic or (isinstance(prepared, Function) and bool(prepared.statistic))
            if needs_one and not self.grid.statistic:
                raise InputError(
                    f"The grid is empty: no statistic is chosen, and the method {method.name} needs one. "
                    "Give one, as in statistic=mean."
                )
            if not self.settings.estimand or needs_one != self.is_unstated:
                yield method if prepared is method.component else replace(method, component=prepared)

    def _schemes(self) -> Iterator[Choice[Scheme]]:
        for scheme in self.grid.scheme:
            try:
                self.setting.statistic.check(replace(self.setting, scheme=scheme.component))
                prepared = scheme.component.prepared(self.setting)
                prepared.check(self.setting)
            except Unsuitable as reason:
                self.skip(reason, scheme.label)
            else:
                yield scheme if prepared is scheme.component else replace(scheme, component=prepared)

    def _procedures(self) -> Iterator[Procedure]:
        methods = list(self._methods())
        needs_schemes = any(method.component.uses_scheme for method in methods)
        schemes: list[Choice[Scheme] | None] = list(self._schemes()) if needs_schemes else []
        for method in methods:
            for scheme in schemes if method.component.uses_scheme else [None]:
                resampling = scheme.component if scheme else None
                try:
                    method.component.check(replace(self.setting, scheme=resampling))
                except Unsuitable as reason:
                    self.skip(reason, scheme.label if scheme else None, method.label)
                else:
                    statistic = self.setting.statistic
                    seen = Glimpse(method.component, self.drawn.source, statistic, resampling, self.grid.axes)
                    seen.check_lone_argument(self.drawn.example.columns)
                    yield Procedure(scheme, method, seen)

    @cached_property
    def wanted(self) -> Wanted:
        """The truth that its cells need."""
        drawn, chosen = self.drawn, self.settings.terms
        terms = tuple(term for term in self.setting.statistic.terms if not chosen or term in chosen)
        require(terms, f"it has none of the chosen terms, but {', '.join(self.setting.statistic.terms[:9])}")
        methods = [one.method for one in self.procedures if is_meant_for(one.method.component, self.statistic)]
        return Wanted(
            population=drawn.population,
            statistic=self.statistic,
            terms=terms,
            n=drawn.source.n,
            estimand=self.settings.estimand,
            defining=self._defining(),
            drawn=drawn.example.truth,
            rival=next((method.label for method in methods if not method.component.uses_statistic), None),
            is_needed=self._needs_truth,
        )

    def _defining(self) -> Statistic | None:
        """The statistic that the estimand names: one of the study's, or a built-in."""
        name = self.settings.estimand
        if not name:
            return None if self.is_unstated else self.setting.statistic
        named = [one for one in self.grid.statistic if one.label == name]
        if not named and name in built_in_names("statistic"):
            named = Sweep("statistic", name, {}).choices()
        try:
            is_possible = named and not self.drawn.example.is_ragged
            return named[0].component.prepared(self.setting.population, self.drawn.example) if is_possible else None
        except Unsuitable:
            return None

    def _needs_truth(self) -> bool:
        tests_the_truth = AT_TRUTH in self.grid.axes.null_value
        return any(
            (tests_the_truth and one.method.component.uses_null_value) or one.seen.needs_truth
            for one in self.procedures
        )

    def aim(self, truths: Truths) -> Aim:
        """Its terms and their truth. Where no function returned anything, that is what the user must hear of."""
        try:
            aim = truths.find(self.wanted)
        except InputError as error:
            broken = [one for one in self.procedures if self.is_unstated and not one.seen.gives and one.seen.traceback]
            if broken:
                method, traceback = broken[0].method, broken[0].seen.traceback
                raise never_works(f"method {method.label}", MOST_TRIED, traceback) from None
            unnamed = [one for one in self.procedures if one.seen.gives and set(one.seen.gives).isdisjoint(STANDARD)]
            if self.is_unstated and unnamed:
                how = f"{unnamed[0].method.label} gives no estimate; for terms, return {{'estimate': {{term: ...}}}}"
                raise InputError(f"{error} The method {how}.") from None
            raise
        statistic = self.setting.statistic
        is_used = np.any(aim.truth.mcse) or any(one.method.component.uses_statistic for one in self.procedures)
        if is_used and isinstance(statistic, FunctionStatistic):
            statistic.refuse_ambiguity()
        return aim


def or_none(values: list[float]) -> list[float | None]:
    """As JSON can hold them."""
    return [value if math.isfinite(value) else None for value in values]
