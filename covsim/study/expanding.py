"""Crossing a grid's choices into cells, and skipping the combinations that make no sense."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from covsim.contracts import Component, Method, Population, Samples, Scheme, Setting, Statistic, Truth
from covsim.errors import InputError, RunError, Unsuitable
from covsim.streams import digest
from covsim.study.catalogue import GROUPS
from covsim.study.cell import PlannedCell
from covsim.study.choices import Choice, Grid
from covsim.study.enumeration import depends_on_count_alone, enumerated
from covsim.study.identity import fingerprint, plain
from covsim.study.labels import Labels
from covsim.study.repeatability import check_repeatable
from covsim.study.serving import Serving, rival_of
from covsim.study.settings import Settings
from covsim.study.sources import Enumeration, Source
from covsim.study.study import ALGORITHM, Remark, Skip
from covsim.study.truth import Truths
from covsim.usercode.watch import Crashed

MOST_REPLICATES = 10**8  # B times terms, for one experiment


class _Target(NamedTuple):
    """A statistic of a population at one n: what all the cells of one setting share."""

    scenario: str | None
    population: Choice[Population]
    statistic: Choice[Statistic]
    source: Source
    setting: Setting  # with the statistic as prepared for the population
    truth: Truth
    true_se: float | None
    key: str
    enumeration: Enumeration | None

    def skip(self, reason: Unsuitable, scheme: str | None = None, method: str | None = None) -> Skip:
        return Skip(
            self.population.label, self.statistic.label, self.source.n, scheme, method, str(reason), self.scenario
        )


class Expansion:
    """Collects the cells of one grid after another. `kind` is the class of their sources."""

    def __init__(self, settings: Settings, truths: Truths, serving: Serving, kind: type[Source]) -> None:
        self.settings = settings
        self.truths = truths
        self.serving = serving
        self.kind = kind
        self.cells: list[PlannedCell] = []
        self.skips: list[Skip] = []
        self.remarks: list[Remark] = []
        self.descriptions: dict[str, dict[str, str]] = {group: {} for group in GROUPS}  # of the names in some cell
        self._sources: dict[tuple[str, int], Source] = {}
        self._enumerations: dict[Source, Enumeration] = {}

    def add(self, scenario: str | None, grid: Grid) -> None:
        """Check each of the grid's combinations, and keep its cells or the reason why it has none."""
        for choice in (*grid.population, *grid.statistic):
            self.truths.labels |= {choice.name, choice.label}
        for target in self._targets(scenario, grid):
            for scheme, method in self._procedures(target, grid):
                try:
                    levels = self.serving.levels(method, target.statistic, grid)
                except Unsuitable as reason:
                    self.skips.append(target.skip(reason, method=method.label))
                else:
                    self._add_cells(target, scheme, method, levels, grid)

    def _targets(self, scenario: str | None, grid: Grid) -> Iterator[_Target]:
        for population in grid.population:
            self.remarks += [Remark(text, population.label) for text in population.component.remarks]
            for n in grid.axes.n:
                skip = Skip(population.label, n=n, scenario=scenario)
                try:
                    source, example = self._source(population, n)
                except Unsuitable as reason:
                    self.skips.append(skip._replace(reason=str(reason)))
                    continue
                for statistic in grid.statistic:
                    try:
                        yield self._target(scenario, population, statistic, source, example, rival_of(statistic, grid))
                    except Unsuitable as reason:
                        self.skips.append(skip._replace(statistic=statistic.label, reason=str(reason)))

    def _source(self, population: Choice[Population], n: int) -> tuple[Source, Samples]:
        """With its first sample."""
        component = population.component
        name = component.stream_name() or plain(component, exact=True)
        if component.is_user_code and isinstance(name, dict):
            name["_target_"] = component.kind  # an edit to the class must not move its samples
        fresh = self.kind(component, n, digest(self.settings.seed, name, n))
        source = self._sources.setdefault((population.identity, n), fresh)
        try:
            example = source.samples(range(1))
        except Crashed:
            raise
        except RunError as error:
            raise InputError(str(error)) from None
        if source is fresh and component.is_user_code:
            self.remarks += [
                Remark(text, population.label) for text in check_repeatable(component, n, population.label)
            ]
        return source, example

    def _target(
        self,
        scenario: str | None,
        population: Choice[Population],
        statistic: Choice[Statistic],
        source: Source,
        example: Samples,
        rival: str | None,
    ) -> _Target:
        prepared = statistic.component.prepared(population.component, example)
        setting = Setting(population.component, example, prepared)
        source.check(setting)
        prepared.check(setting)
        truth = self.truths.find(population, statistic, prepared, source.n, rival)
        texts = filter(None, [truth.note, *prepared.remarks])
        self.remarks += [Remark(text, population.label, statistic.label) for text in texts]
        key = digest(ALGORITHM, source.stream, population.identity, fingerprint(example), statistic.identity)
        enumeration = enumerated(source, prepared) if self.settings.exact else None
        if enumeration:
            enumeration = self._enumerations.setdefault(source, enumeration)
        true_se = prepared.true_se(population.component, source.n)
        return _Target(scenario, population, statistic, source, setting, truth, true_se, key, enumeration)

    def _schemes(self, target: _Target, grid: Grid) -> Iterator[Choice[Scheme]]:
        """Those that suit the target, prepared for it."""
        setting = target.setting
        for scheme in grid.scheme:
            try:
                setting.statistic.check(replace(setting, scheme=scheme.component))
                prepared = scheme.component.prepared(setting)
                prepared.check(setting)
            except Unsuitable as reason:
                self.skips.append(target.skip(reason, scheme.label))
            else:
                yield scheme if prepared is scheme.component else replace(scheme, component=prepared)

    def _procedures(self, target: _Target, grid: Grid) -> Iterator[tuple[Choice[Scheme] | None, Choice[Method]]]:
        """The methods that suit the target, each with the schemes that suit it."""
        needs_schemes = any(method.component.uses_scheme for method in grid.method)
        schemes: list[Choice[Scheme] | None] = list(self._schemes(target, grid)) if needs_schemes else []
        for method in grid.method:
            for scheme in schemes if method.component.uses_scheme else [None]:
                try:
                    method.component.check(replace(target.setting, scheme=scheme.component if scheme else None))
                except Unsuitable as reason:
                    self.skips.append(target.skip(reason, scheme.label if scheme else None, method.label))
                else:
                    yield scheme, method

    def _add_cells(
        self, target: _Target, scheme: Choice[Scheme] | None, method: Choice[Method], levels: list[float], grid: Grid
    ) -> None:
        """One for each B and level."""
        chosen: dict[str, Choice[Component]] = {"population": target.population, "statistic": target.statistic}
        if scheme:
            chosen["scheme"] = scheme
        chosen["method"] = method
        for group, choice in chosen.items():
            if choice.name not in self.descriptions[group]:
                self.descriptions[group][choice.name] = choice.description

        first = _first_cell(target, scheme, method, chosen, levels[0], grid.axes.experiments)
        components = (first.source.population, first.statistic, first.scheme, first.method)
        revisions = [component.revision if component else 0 for component in components]
        for B in grid.axes.B if method.component.uses_B else [None]:
            if B and B * len(first.terms) > MOST_REPLICATES:
                raise InputError(f"B={B:,} times {len(first.terms):,} terms is over the limit of {MOST_REPLICATES:,}.")
            for level in levels:
                key = digest(target.key, scheme.identity if scheme else None, B, method.identity, level, first.is_exact)
                if any(revisions):
                    key = digest(key, revisions)
                self.cells.append(replace(first, key=key, labels=first.labels._replace(B=B, level=level)))


def _first_cell(
    target: _Target,
    scheme: Choice[Scheme] | None,
    method: Choice[Method],
    chosen: dict[str, Choice[Component]],
    level: float,
    experiments: int,
) -> PlannedCell:
    """As yet without its B and its key."""
    population = target.population.component
    statistic = target.setting.statistic
    n = target.source.n
    enumeration = target.enumeration
    if enumeration and not depends_on_count_alone(method.component, statistic, enumeration, level):
        enumeration = None
    count = len(statistic.terms)
    bounds = [np.full(count, side).tolist() for side in statistic.bounds(population)]
    names = (target.population.label, target.statistic.label, n, scheme.label if scheme else None, None, method.label)
    return PlannedCell(
        key="",
        labels=Labels(target.scenario, *names, level),
        swept={f"{group}.{name}": plain(x) for group, choice in chosen.items() for name, x in choice.swept.items()},
        terms=list(statistic.terms),
        truth=target.truth.values.tolist(),
        truth_mcse=np.full(count, target.truth.mcse).tolist(),
        has_drawn_truth=target.truth.is_drawn,
        bounds=[[x if math.isfinite(x) else None for x in side] for side in bounds],
        experiments=len(enumeration.chances) if enumeration else experiments,
        user_code=[f"{group} {choice.label}" for group, choice in chosen.items() if choice.component.is_user_code],
        chances=enumeration.chances if enumeration else None,
        traits={name: values for name, values in statistic.traits(population, n).items() if any(values)},
        is_yardstick=method.component.is_yardstick,
        source=enumeration or target.source,
        statistic=statistic,
        scheme=method.component.resampling(scheme.component) if scheme else None,
        method=method.component,
        true_se=target.true_se,
    )
