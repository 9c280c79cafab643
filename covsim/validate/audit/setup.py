"""Setting an audit up as a study."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from covsim import methods, statistics
from covsim.contracts import Component, Method, Population, Statistic
from covsim.contracts.estimands import DifferenceOfMeans
from covsim.contracts.outcomes import LIMITS
from covsim.errors import InputError
from covsim.methods.counts import ForOeRatio, ForProportion
from covsim.runner.evaluation import evaluate
from covsim.study.building import study_of
from covsim.study.cell import PlannedCell
from covsim.study.choices import Choice, Grid
from covsim.study.config import with_changes
from covsim.study.glimpse import Glimpse
from covsim.study.labels import AT_TRUTH
from covsim.study.overrides import Override
from covsim.study.sources import suits_a_statistic
from covsim.study.study import Study
from covsim.study.sweeps import Sweep, grids_of
from covsim.study.truth import Truths
from covsim.validate.audit import adapting, battery
from covsim.validate.subject import REFERENCE, SUBJECT, entry_of
from covsim.wording import counted, listed

LARGE_N = 300
FEWER_IF_LARGE = 8  # times the samples, since each costs more and only gross faults wait for such an n
LEVELS = [0.95, 0.99, 0.8]


def _only[C: Component](group: str, choices: Sequence[Choice[C]]) -> Choice[C]:
    if len(choices) != 1:
        raise InputError(f"An audit takes one {group}, not {len(choices)}.")
    return choices[0]


def _method(given: object) -> Choice[Method]:
    return _only("method", Sweep("method", *entry_of(given)).choices())


def _defaults(subject: Method, has_reference: bool) -> dict[str, object]:
    """Several levels, unless the function can serve only one. Without a reference, coverage needs more experiments."""
    levels = LEVELS if has_reference else [0.95, 0.8]
    if isinstance(subject, methods.Function) and not adapting.level_argument(subject):
        levels = [subject.level or 0.95]
    sizes = {"n": [10, 41], "experiments": 200} if has_reference else {"n": [41, 120], "experiments": 2000}
    return {"statistic": "mean", "B": 999, "level": levels, **sizes}


class Setup:
    """The function and its reference, each as a study of the same samples. `paired=False` is for two samples."""

    def __init__(self, function: object, like: object, paired: bool | None, changes: list[Override]) -> None:
        subject, reference = _method(function), _method(like or "percentile")
        self.name = subject.name
        self.written = subject.component  # as the user gave it
        self.has_reference = bool(like)
        self.like_name = reference.name
        self.like = reference.component
        self.changes = changes
        self.notes: list[str] = []

        config = with_changes(_defaults(self.written, bool(like)), changes, supplied=("population", "method"))
        self.settings = config.settings
        self.truths = Truths(config.settings.truth, rough=bool(like))
        self.grid = grids_of(config)[None]
        self._check_axes()
        if not self.was_given("statistic"):
            self.grid = replace(self.grid, statistic=[self._likely_statistic(paired)])
        statistic = _only("statistic", self.grid.statistic)
        self.statistic_name = statistic.name
        self.statistic = statistic.component
        self.scheme = _only("scheme", self.grid.scheme).component
        self.adapter = self._adapter(paired)
        self.grid = replace(self.grid, statistic=[Choice(statistic.name, self.statistic, secrets=statistic.secrets)])
        self._secrets = subject.secrets
        if self.written.uses_null_value and self.grid.axes.null_value == [None] and (self.like.is_test or not like):
            self.grid = self.grid.with_axes(null_value=[AT_TRUTH])

        self.grids = self._first_that_suits()
        self.study = self._subjects_study()
        self.quantities = self._quantities()
        if self.adapter.samples and self._is_reversed():
            self.adapter = replace(self.adapter, is_reversed=True)
            self.study = self._subjects_study()
            self.notes.append("it takes its second sample less its first")

    def was_given(self, key: str) -> bool:
        """By the user."""
        return any(change.path[0] == key for change in self.changes)

    def takes(self, argument: str) -> bool:
        """Whether the function has one of that name."""
        return isinstance(self.subject, methods.Function) and argument in self.subject.names

    def _likely_statistic(self, paired: bool | None) -> Choice[Statistic]:
        takes_two = isinstance(self.written, methods.Function) and len(adapting.data_arguments(self.written)) == 2
        statistic: Statistic = statistics.Mean()
        if isinstance(self.like, ForProportion):
            statistic = statistics.Proportion()
        elif isinstance(self.like, ForOeRatio):
            statistic = statistics.OeRatio()
        elif isinstance(self.like, methods.FisherZ):
            statistic = statistics.Correlation()
        elif takes_two and not paired and all(one.component.design.group for one in self.grid.population):
            statistic = statistics.MeanDifference()
        return Choice(statistic.kind, statistic)

    def _check_axes(self) -> None:
        axes = self.grid.axes
        for name in ("B", "side", "null_value"):
            if len(getattr(axes, name)) > 1:
                raise InputError(f"An audit takes one {name}, not {len(getattr(axes, name))}.")
        if axes.experiments < 100:
            raise InputError("An audit needs at least 100 experiments; with fewer it would pass anything.")

    def _adapter(self, paired: bool | None) -> adapting.Adapter:
        side = self.grid.axes.side[0]
        adapter = adapting.Adapter(adapting.meaning_of_a_number(self.like.is_test, side))
        takes_two = isinstance(self.written, methods.Function) and adapting.may_take_two_samples(self.written)
        if isinstance(self.written, methods.Function):
            tested_side = side if self.like.is_test and side != "two" else None
            adapter = replace(adapter, level_as=adapting.level_argument(self.written), side=tested_side)
        if paired is False and isinstance(self.statistic, statistics.Function):
            self.statistic, call = adapting.on_two_groups(self.statistic)
            adapter = replace(adapter, statistic=call)
        elif paired and isinstance(self.statistic, statistics.Mean):
            adapter = replace(adapter, is_paired=takes_two)
        elif not isinstance(self.statistic.estimand, DifferenceOfMeans):
            if paired is False:
                raise InputError("paired=false is for mean_difference, or for a statistic f(a, b) of your own.")
            return adapter
        if not takes_two:
            return adapter
        assert isinstance(self.written, methods.Function)
        return replace(adapter, samples=adapting.data_arguments(self.written))

    @property
    def subject(self) -> Method:
        """As the study calls it."""
        return self.adapter.method(self.written) if isinstance(self.written, methods.Function) else self.written

    @property
    def computes_statistic(self) -> bool:
        """Whether it has its own idea of the statistic, such as of a divisor."""
        return isinstance(self.written, methods.Function) and not self.written.serves_any_statistic

    def _study(self, grids: dict[str | None, Grid], method: Choice[Method]) -> Study:
        with_it = {label: replace(grid, method=[method]) for label, grid in grids.items()}
        return study_of(with_it, self.settings, truths=self.truths)

    def _subjects_study(self) -> Study:
        return self._study(self.grids, Choice(SUBJECT, self.subject, secrets=self._secrets))

    def _grids(self, populations: Sequence[Choice[Population]], factor: int) -> dict[str | None, Grid]:
        """The user's n, or else an even one, an odd one and a large one."""
        grid = replace(self.grid, population=populations)
        if self.was_given("n"):
            return {None: grid}
        grid = grid.with_axes(n=[factor * (n - n % 2) + n % 2 for n in grid.axes.n])
        if not self.has_reference:
            return {None: grid}
        experiments = max(grid.axes.experiments // FEWER_IF_LARGE, 25)
        return {"small": grid, "large": grid.with_axes(n=[max(LARGE_N, 60 * factor)], experiments=experiments)}

    def _first_that_suits(self) -> dict[str | None, Grid]:
        """With the user's populations, or else the first battery to which the reference applies."""
        null_value = self.grid.axes.null_value[0]
        if null_value is None and (self.like.is_test or not self.has_reference) and self._is_a_fixed_test():
            null_value = self.written.usual_null_value or 0.0
            self.grid = self.grid.with_axes(null_value=[null_value])
        fixed = null_value if isinstance(null_value, float) else None
        of_two_groups = self.adapter.statistic is not adapting.difference
        choices = [battery.Battery(list(self.grid.population))]
        if not self.grid.population:
            choices = battery.batteries(self.statistic, of_two_groups, fixed)
        for populations, factor in choices:
            grids = self._grids(populations, factor)
            try:
                self.reference_study = self._study(grids, Choice(REFERENCE, self.like))
            except InputError as error:
                if self.grid.population:
                    raise
                reason = str(error)
                continue
            self._take_columns_from(self.reference_study.cells[0])
            return grids
        raise InputError(f"{reason} Give a statistic= or population= that suits.")

    def _is_a_fixed_test(self) -> bool:
        """Without a reference, it is tried on a plain sample, since the battery must lie about a test's null value."""
        if self.has_reference:
            return True
        populations = self.grid.population or battery.batteries(self.statistic, False, 0.0)[0].populations[:1]
        try:
            study = self._study({None: replace(self.grid, population=populations)}, Choice(SUBJECT, self.subject))
        except InputError:
            return False
        return self._gives(study.cells[0]) == ["p"]

    def _take_columns_from(self, cell: PlannedCell) -> None:
        example = cell.source.samples(range(1))
        if not all(suits_a_statistic(one.source.samples(range(2))) for one in self.reference_study.cells[:1]):
            raise InputError("An audit needs samples of one size, with at least two rows.")
        if self.adapter.samples and example.design.group:
            value = next(iter(cell.statistic.estimand.columns), example.measured[0])
            self.adapter = replace(self.adapter, columns=(value, example.design.group))

    def _gives(self, cell: PlannedCell) -> list[str]:
        gives = Glimpse(cell.method, cell.source, cell.statistic, cell.scheme, self.grid.axes).gives
        return [name for name in (*LIMITS, "se", "p") if name in gives]

    def _quantities(self) -> list[str]:
        """What the function gives and the reference can be asked for."""
        side = self.grid.axes.side[0]
        limits = [name for name in LIMITS if name != {"lower": "high", "upper": "low"}.get(side)]
        gives = self._gives(self.study.cells[0]) or (["p"] if self.like.is_test else limits)
        if not self.has_reference and gives == ["se"]:
            raise InputError(
                f"{self.name} returns one number. Say what it is: like=t_test or another test for a p-value, "
                "like=t or like=normal for a standard error, or side=lower or side=upper for a limit."
            )
        if not self.has_reference:
            return ["p"] if gives == ["p"] else limits
        if self.like.is_test != (gives == ["p"]) and not (self.like.is_test and "p" in gives):
            fix = "For like=, name a test, such as t_test or permutation."
            if "p" not in gives:
                fix = "Have it return its p-value alone; or for like=, name an interval, such as t or percentile."
            raise InputError(f"{self.name} gives {listed(gives)}, and {self.like_name} does not. {fix}")
        if self.like.is_test:
            return ["p"]
        has_limits = not set(gives).isdisjoint(LIMITS)
        has_se = "se" in gives and (not has_limits or isinstance(self.like, methods.T | methods.Z | methods.Normal))
        return [*(limits if has_limits else ()), *(["se"] if has_se else ())]

    def _is_reversed(self) -> bool:
        """Whether it falls as the estimate rises, as it would if it took its two samples in the other order."""
        cell = self.study.cells[0]
        (done,) = evaluate([cell], cell.source.samples(range(30)))
        if self.quantities == ["se"] or (self.quantities == ["p"] and cell.labels.side == "two"):
            return False
        given = np.mean([done.piece.numbers(name)[:, 0] for name in self.quantities if name != "se"], axis=0)
        if self.quantities == ["p"] and cell.labels.side == "lower":
            given = -given
        estimate = done.evidence.estimate[:, 0]
        usable = np.isfinite(given + estimate)
        return bool(usable.sum() > 10 and np.corrcoef(given[usable], estimate[usable])[0, 1] < -0.5)

    @property
    def scope(self) -> str:
        """What the subject was run on, in words."""
        count = len({cell.labels.population for cell in self.study.cells})
        sizes = [
            f"{grid.axes.experiments:,} samples at n={' and '.join(map(str, grid.axes.n))}"
            for grid in self.grids.values()
        ]
        levels = listed(list(map(str, self.grid.axes.level)))
        return f"{counted(count, 'population')}, each with {', and '.join(sizes)}; level {levels}"
