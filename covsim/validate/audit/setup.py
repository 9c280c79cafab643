"""Setting an audit up as a study."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from covsim import methods
from covsim.api.execution import execute
from covsim.api.result import Result
from covsim.contracts import Component, Method, Setting, Statistic
from covsim.errors import InputError
from covsim.study.building import study_of
from covsim.study.choices import Choice, Grid
from covsim.study.config import with_changes
from covsim.study.overrides import Override
from covsim.study.study import Study
from covsim.study.sweeps import Sweep, grids_of
from covsim.study.truth import Truths
from covsim.validate.audit import battery
from covsim.validate.audit.comparison import matchups_of
from covsim.validate.audit.probes import SAMPLES, Probes
from covsim.validate.audit.references import Convention
from covsim.validate.subject import SUBJECT, entry_of
from covsim.wording import counted


def _only[C: Component](group: str, choices: Sequence[Choice[C]]) -> Choice[C]:
    if len(choices) != 1:
        raise InputError(f"An audit takes one {group}, not {len(choices)}.")
    return choices[0]


def _method(given: object) -> Choice[Method]:
    return _only("method", Sweep("method", *entry_of(given)).choices())


def _defaults(subject: Method, has_reference: bool) -> dict[str, object]:
    """Two levels, unless the function can serve only one. Without a reference, coverage needs more experiments."""
    levels = [0.95, 0.8]
    if isinstance(subject, methods.Function) and "level" not in subject.names:
        levels = [subject.level or 0.95]
    sizes = {"n": [10, 40], "experiments": 400} if has_reference else {"n": [40, 120], "experiments": 2000}
    return {"statistic": "mean", "B": 999, "level": levels, **sizes}


class Setup:
    """The function, its reference and the battery; other methods can be run on the same samples."""

    def __init__(self, function: object, like: object, changes: list[Override]) -> None:
        subject, reference = _method(function), _method(like or "percentile")
        self.name = subject.name
        self.subject = subject.component
        self.like_name = reference.name
        self.like = reference.component
        self.computes_statistic = isinstance(self.subject, methods.Function) and not self.subject.serves_any_statistic

        config = with_changes(_defaults(self.subject, bool(like)), changes, supplied=("population", "method"))
        grid = grids_of(config)[None]
        statistic = _only("statistic", grid.statistic)
        self.statistic_name = statistic.name
        self.statistic = statistic.component
        self.scheme = _only("scheme", grid.scheme).component
        if len(grid.axes.B) > 1:
            raise InputError(f"An audit takes one B, not {len(grid.axes.B)}.")
        if grid.axes.experiments < 100:
            raise InputError("An audit needs at least 100 experiments; with fewer it would pass anything.")

        self.settings = config.settings
        self.truths = Truths(config.settings.truth, rough=bool(like))
        self.grid, self.study = self._first_that_suits(grid, has_n=any(change.path == ("n",) for change in changes))
        self.yours = execute(self.study, stop_if_broken=False)
        self.matchups = matchups_of(self.yours)  # of the subject alone

    def _study(self, grid: Grid, chosen: Mapping[str, Method], statistic: Statistic | None = None) -> Study:
        grid = replace(
            grid,
            statistic=[Choice(self.statistic_name, statistic or self.statistic, secrets=grid.statistic[0].secrets)],
            method=[Choice(name, method) for name, method in chosen.items()],
        )
        return study_of(grid, self.settings, truths=self.truths)

    def _for_both(self, grid: Grid) -> tuple[Grid, Study]:
        """The subject's study, provided that the reference applies too."""
        study = self._study(grid, {SUBJECT: self.subject})
        self._study(grid, {self.like_name: self.like})
        return grid, study

    def _first_that_suits(self, grid: Grid, has_n: bool) -> tuple[Grid, Study]:
        """With the user's populations, or else the first battery that suits the statistic."""
        if grid.population:
            return self._for_both(grid)
        for populations, factor in battery.batteries(self.statistic):
            sizes = grid.axes.n if has_n else [factor * n for n in grid.axes.n]
            try:
                return self._for_both(replace(grid, population=populations).with_axes(n=sizes))
            except InputError as error:
                reason = str(error)
        raise InputError(f"{reason} Give a statistic= or population= that suits.")

    def run(self, chosen: Mapping[str, Method], statistic: Statistic | None = None, **axes: object) -> Result:
        """Other methods, on the subject's samples."""
        return execute(self._study(self.grid.with_axes(**axes), chosen, statistic), stop_if_broken=False)

    def probes(self, convention: Convention) -> Probes:
        """On the samples of the subject's first cell."""
        own = self.study.cells[0]
        population = own.source.population
        example = own.source.samples(range(1))
        statistic = own.statistic
        if convention.statistic is not self.statistic:
            statistic = convention.statistic.prepared(population, example)
        scheme = (own.scheme or self.scheme).prepared(Setting(population, example, statistic))
        variants = []
        for name, method in convention.variants.items():
            variant = replace(own, key=f"variant {name}", statistic=statistic, method=method)
            labels = own.labels._replace(B=self.grid.axes.B[0] if method.uses_B else None)
            variants.append(replace(variant, scheme=scheme if method.uses_B else None, labels=labels))
        return Probes([own, *variants], own.source.samples(range(SAMPLES)))

    @property
    def scope(self) -> str:
        """What the subject was run on, in words."""
        axes = self.grid.axes
        count = len({cell.labels.population for cell in self.study.cells})
        sizes = ",".join(map(str, axes.n))
        levels = " and ".join(map(str, axes.level))
        return f"{counted(count, 'population')}, n={sizes}, level {levels}, {axes.experiments:,} samples each"
