"""`covsim.solve`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator
lazy import pandas as pd

from covsim.api.keywords import (
    Axis,
    Components,
    Engine,
    GivenTruth,
    Measures,
    Names,
    NullValues,
    Number,
    PathLike,
    Populations,
    Rows,
    Scenarios,
    Sides,
    StudyLike,
    Whole,
    keywords_as_overrides,
)
from covsim.errors import InputError
from covsim.study import settings
from covsim.study.config import changes_of, refuse, take, with_changes
from covsim.study.overrides import Words
lazy from covsim.api.execution import execute
lazy from covsim.api.search import Goal
lazy from covsim.api.solver import Solver
lazy from covsim.api.varying import Varying
lazy from covsim.results.measures import MEASURES
lazy from covsim.results.reducers import Share


class SolveOptions(settings.Checked):
    """The keys of `solve`."""

    vary: str = "n"
    between: Annotated[list[Annotated[float, settings.Number]], BeforeValidator(settings.as_axis)]
    target: dict[str, float]
    tolerance: float = Field(0.02, gt=0, lt=1)
    whole: bool | None = None
    experiments: Annotated[int, settings.Number, Field(ge=2000, le=settings.MOST_EXPERIMENTS)] = 100_000

    @model_validator(mode="after")
    def _is_one_question(self) -> Self:
        if len(self.between) != 2 or self.between[0] >= self.between[1]:
            raise ValueError("`between` must be the least and the greatest value to try, as in between=10,1000")
        if len(self.target) != 1:
            raise ValueError("`target` must name one measure, as in target.rejection=0.8")
        return self


@keywords_as_overrides
def solve(
    study: StudyLike | None = None,
    *,
    target: Mapping[str, float] | None = None,
    between: Sequence[Number] | None = None,
    vary: str | None = None,
    tolerance: float | None = None,
    whole: bool | None = None,
    experiments: Number | None = None,
    population: Populations | None = None,
    statistic: Components | None = None,
    method: Components | None = None,
    scheme: Components | None = None,
    n: Axis | None = None,
    B: Axis | None = None,
    level: Axis | None = None,
    seed: Whole | None = None,
    truth: GivenTruth | None = None,
    null_value: NullValues | None = None,
    side: Sides | None = None,
    estimand: str | None = None,
    terms: Names | None = None,
    together: Rows | None = None,
    measure: Measures | None = None,
    scenarios: Scenarios | None = None,
    out: PathLike | None = None,
    resume: bool | None = None,
    workers: Whole | None = None,
    engine: Engine | None = None,
    timeout: float | None = None,
    compile: bool | None = None,
    progress: bool | None = None,
    name: str | None = None,
    title: str | None = None,
    aims: str | None = None,
    overrides: Iterable[str] = (),
) -> pd.DataFrame:
    """Find, for each cell of a study, where a measure reaches a target.

    Parameters
    ----------
    study
        A shipped study's name, a YAML file, a mapping or a DictConfig.
    target
        One measure and its value, as in `{"rejection": 0.8}`.
    between
        The least and the greatest value to try. The measure must cross the target once between them.
    vary
        "n", which is the default; "B"; or a parameter of the population.
    tolerance
        It stops once the 95% limits lie within this share of the solution. The default is 0.02.
    whole
        Whether the parameter is a whole number. By default it is if it is annotated as `int`.
    experiments
        The most to spend on one cell. The default is 100,000, whatever the study's own is.
    population, statistic, method, scheme, n, B, level, seed, truth, null_value, side, estimand, terms, together
        The design, as for `run`.
    measure, scenarios, out, resume, workers, engine, timeout, compile, progress, name, title, aims, overrides
        As for `run`.

    Returns
    -------
    pandas.DataFrame
        Each cell's labels; `solution`, `solution_low` and `solution_high`; the `experiments` that it took; and the
        `reason` why there is no solution. A whole number is the first one past the crossing.

    Examples
    --------
    >>> import covsim
    >>> found = covsim.solve(
    ...     population=covsim.populations.Normal(mean=0.5), statistic="mean", method="t_test",
    ...     between=(10, 200), target={"rejection": 0.8},
    ... )
    >>> bool(33 <= found.solution.item() <= 35)
    True
    """
    solver = solver_for(study, overrides)
    execute(solver.study, policy=solver)
    return solver.table()


def solver_for(study: object, words: Words) -> Solver:
    """With its study checked."""
    options, changes = take(changes_of(words), SolveOptions)
    refuse(changes, ("precision", "reference", options.vary), f"solve with vary={options.vary}")
    if any(change.path == ("exact",) for change in changes):
        raise InputError("An exact measure is a sawtooth, with no one crossing. Use run, with a range of n.")
    if options.vary in ("level", "side", "null_value", "seed", "truth"):
        raise InputError(f"vary={options.vary} is not valid: solve varies n, B or a parameter of the population.")
    config = with_changes(study, changes, supplied=[options.vary])
    unused = {"precision": None, "exact": False, "reference": None}
    varying = Varying(replace(config, settings=config.settings.model_copy(update=unused)), options.vary)
    ((measure, target),) = options.target.items()
    is_share = measure in MEASURES and MEASURES[measure].reducer is Share
    if is_share and not 0 < target < 1:
        raise InputError(f"target.{measure}={target:g} is not valid: it is a share, such as 0.8.")
    goal = Goal(varying.name, measure, target, is_share, options.tolerance, options.experiments)
    low, high = options.between
    return Solver(varying, varying.scale(low, high, options.whole), goal)
