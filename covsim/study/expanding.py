"""Crossing a grid's choices into cells, and skipping the combinations that make no sense."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from covsim.contracts import Component, Method, Population, Samples, require
from covsim.contracts.outcomes import LIMITS
from covsim.errors import InputError, RunError, Unsuitable
from covsim.methods import Function
from covsim.streams import digest
from covsim.study.catalogue import GROUPS
from covsim.study.cell import PlannedCell
from covsim.study.choices import Choice, Grid
from covsim.study.enumeration import depends_on_count_alone, enumerated
from covsim.study.glimpse import MOST_TRIED
from covsim.study.identity import plain
from covsim.study.labels import AT_TRUTH, Labels
from covsim.study.repeatability import check_repeatable
from covsim.study.serving import Serving, remarks_on
from covsim.study.settings import Settings
from covsim.study.sources import Enumeration, Source
from covsim.study.study import Remark, Skip
from covsim.study.targets import Drawn, Procedure, Target, or_none, statistics_of
from covsim.study.truth import Aim, Truths
from covsim.usercode.watch import Crashed
from covsim.wording import first_few

NO_N = 100  # stands for the n of a population that takes none; only the size of its blocks depends on it
MOST_REPLICATES = 10**8  # B times terms, for one experiment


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
        self.defaults: dict[str, dict[str, dict[str, float]]] = {group: {} for group in GROUPS}
        self.terms: set[str] = set()  # of all its statistics
        self.unprepared: dict[str, str] = {}  # by method, why its arguments could not be filled for some population
        self._sources: dict[tuple[str, int], Source] = {}
        self._enumerations: dict[Source, Enumeration] = {}

    def add(self, scenario: str | None, grid: Grid) -> None:
        """Check each of the grid's combinations, and keep its cells or the reason why it has none."""
        for choice in (*grid.population, *grid.statistic):
            self.truths.labels |= {choice.name, choice.label}
        grid = _with_usual_null_value(grid)
        for drawn in self._drawn(scenario, grid):
            for statistic in statistics_of(grid, self.settings.estimand):
                try:
                    self._add_target(Target(drawn, statistic, grid, self.settings))
                except Unsuitable as reason:
                    label = drawn.population.label
                    self.skips.append(Skip(label, statistic.label, drawn.n, reason=str(reason), scenario=scenario))

    def _drawn(self, scenario: str | None, grid: Grid) -> Iterator[Drawn]:
        for population in grid.population:
            self.remarks += [Remark(text, population.label) for text in population.component.remarks]
            for n in _sizes(population, grid):
                try:
                    yield Drawn(scenario, population, n, *self._source(population, n or NO_N))
                except Unsuitable as reason:
                    self.skips.append(Skip(population.label, n=n, reason=str(reason), scenario=scenario))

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

    def _add_target(self, target: Target) -> None:
        self.terms.update(target.setting.statistic.terms)
        self.unprepared |= target.unprepared
        if target.procedures:
            aim = target.aim(self.truths)
            about = None if target.is_unstated else target.statistic.label
            texts = filter(None, [aim.truth.note, *target.setting.statistic.remarks])
            self.remarks += [Remark(text, target.drawn.population.label, about) for text in texts]
            for procedure in target.procedures:
                try:
                    self._add_procedure(target, procedure, aim)
                except Unsuitable as reason:
                    target.skip(reason, method=procedure.method.label)
        self.skips += target.skips

    def _add_procedure(self, target: Target, procedure: Procedure, aim: Aim) -> None:
        """A cell for each side, null value, B and level that it serves."""
        grid, (_, method, seen) = target.grid, procedure
        levels = self.serving.levels(method, target.statistic, grid, seen)
        function = method.component
        if isinstance(function, Function) and (target.is_unstated or function.uses_replicates):
            # Then a batch in which every call raises has the outcomes of any other.
            method = replace(method, component=function.as_seen(seen.gives or (() if target.is_unstated else LIMITS)))
        first = self._first_cell(target, procedure._replace(method=method), aim, levels[0])
        null_values = self.serving.null_values(method, first.truth, first.has_drawn_truth, grid, seen)
        for side in grid.axes.side:
            try:
                sided = replace(first, method=self.serving.for_side(method, side, grid, seen))
            except Unsuitable as reason:
                target.skip(reason, method=method.label)
                continue
            self._describe(_chosen(target, procedure))
            about = remarks_on(method.label, sided.method, side, null_values, seen)
            self.remarks += [Remark(text, "") for text in about]
            for null_value in null_values:
                for B in grid.axes.B if function.uses_B else [None]:
                    for level in levels:
                        labels = first.labels._replace(B=B, level=level, side=side, null_value=null_value)
                        self.cells.append(replace(sided, key=_key(target, procedure, first, labels), labels=labels))

    def _describe(self, chosen: dict[str, Choice[Component]]) -> None:
        for group, choice in chosen.items():
            if choice.name not in self.descriptions[group]:
                self.descriptions[group][choice.name] = choice.description
                self.defaults[group][choice.name] = choice.defaults

    def _enumeration(self, target: Target, method: Method, level: float) -> Enumeration | None:
        source, statistic = target.drawn.source, target.setting.statistic
        enumeration = enumerated(source, statistic) if self.settings.exact else None
        if not enumeration or not depends_on_count_alone(method, statistic, enumeration, level):
            return None
        return self._enumerations.setdefault(source, enumeration)

    def _first_cell(self, target: Target, procedure: Procedure, aim: Aim, level: float) -> PlannedCell:
        """As yet without its key, and the labels that it is not the only one for."""
        scenario, population, n, source, example = target.drawn
        scheme, method, seen = procedure
        statistic = target.setting.statistic
        own = set(seen.terms if target.is_unstated and seen.terms and not self.settings.terms else aim.terms)
        kept = [k for k, term in enumerate(aim.terms) if term in own]
        if kept and (lacking := [term for term in aim.terms if term not in own]):
            reason = f"it gave no {first_few(lacking, 6)} in {MOST_TRIED} experiments; `terms` would keep such a row"
            target.skip(Unsuitable(reason), method=method.label)
        require(kept, "it gives none of the terms that have a truth")
        terms = [aim.terms[k] for k in kept]
        place_of = {term: place for place, term in enumerate(statistic.terms)}
        places = [place_of[term] for term in terms]
        drawn_as = target.wanted.drawn_as
        chosen = _chosen(target, procedure)
        enumeration = self._enumeration(target, method.component, level)
        bounds = [np.full(len(place_of), side)[places] for side in statistic.bounds(population.component)]
        traits = statistic.traits(population.component, source.n)
        names = (population.label, target.statistic.label, n, scheme.label if scheme else None, None, method.label)
        return PlannedCell(
            key="",
            labels=Labels(scenario, *names, level),
            swept={f"{group}.{name}": plain(x) for group, choice in chosen.items() for name, x in choice.swept.items()},
            terms=terms,
            truth=or_none(aim.truth.values[kept].tolist()),
            truth_mcse=np.full(len(aim.terms), aim.truth.mcse)[kept].tolist(),
            has_drawn_truth=aim.truth.is_drawn,
            bounds=[or_none(side.tolist()) for side in bounds],
            experiments=len(enumeration.chances) if enumeration else target.grid.axes.experiments,
            user_code=[f"{group} {choice.label}" for group, choice in chosen.items() if choice.component.is_user_code],
            chances=enumeration.chances if enumeration else None,
            traits={name: [values[k] for k in places] for name, values in traits.items() if any(values)},
            is_yardstick=method.component.is_yardstick,
            source=enumeration or source,
            statistic=statistic,
            scheme=method.component.resampling(scheme.component) if scheme else None,
            method=method.component,
            true_se=target.true_se,
            rows=max(len(column[0]) for column in example.columns.values()),
            places=places,
            drawn_as=[drawn_as.get(term, term) for term in terms],
        )


def _sizes(population: Choice[Population], grid: Grid) -> list[int | None]:
    if population.component.sets_its_size:
        return [population.component.own_n]
    if not (population.n or grid.axes.n):
        raise InputError("n is missing. Give it a value, as in n=25.")
    return [population.n] if population.n else list(grid.axes.n)


def _with_usual_null_value(grid: Grid) -> Grid:
    """A study that gives none has the one that its tests would take."""
    usual = {method.component.usual_null_value for method in grid.method} - {None}
    if grid.axes.null_value != [None] or not usual:
        return grid
    if len(usual) > 1:
        raise InputError("The methods would test different null values. Give the study's, as in null_value=0.")
    return grid.with_axes(null_value=list(usual))


def _chosen(target: Target, procedure: Procedure) -> dict[str, Choice[Component]]:
    statistic = None if target.is_unstated else target.statistic
    groups = zip(GROUPS, (target.drawn.population, statistic, procedure.scheme, procedure.method), strict=True)
    return {group: choice for group, choice in groups if choice}


def _key(target: Target, procedure: Procedure, cell: PlannedCell, labels: Labels) -> str:
    """Each part after the first counts only where it is unusual, so that the keys of stored cells stand."""
    scheme, method, _ = procedure
    terms = cell.statistic.terms
    if labels.B and labels.B * len(terms) > MOST_REPLICATES:
        raise InputError(f"B={labels.B:,} times {len(terms):,} terms is over the limit of {MOST_REPLICATES:,}.")
    key = digest(
        target.key, scheme.identity if scheme else None, labels.B, method.identity, labels.level, cell.is_exact
    )
    components = (cell.source.population, cell.statistic, cell.scheme, cell.method)
    if any(revisions := [component.revision if component else 0 for component in components]):
        key = digest(key, revisions)
    if labels.side != "two":
        key = digest(key, labels.side)
    if cell.method.uses_null_value and labels.null_value is not None:
        key = digest(key, labels.null_value, cell.truth if labels.null_value == AT_TRUTH else None)
    if target.is_unstated or len(cell.terms) < len(terms) or cell.drawn_as != cell.terms:
        key = digest(key, cell.terms, cell.drawn_as)
    return key
