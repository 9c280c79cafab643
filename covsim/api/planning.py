"""`covsim.plan`."""

from collections.abc import Iterable, Mapping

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
from covsim.api.preparing import checked_study
lazy from covsim.api.cost import Plan, plan_of


@keywords_as_overrides
def plan(
    study: StudyLike | None = None,
    *,
    population: Populations | None = None,
    statistic: Components | None = None,
    method: Components | None = None,
    scheme: Components | None = None,
    n: Axis | None = None,
    B: Axis | None = None,
    level: Axis | None = None,
    experiments: Number | None = None,
    seed: Whole | None = None,
    truth: GivenTruth | None = None,
    null_value: NullValues | None = None,
    side: Sides | None = None,
    estimand: str | None = None,
    terms: Names | None = None,
    together: Rows | None = None,
    measure: Measures | None = None,
    exact: bool | None = None,
    scenarios: Scenarios | None = None,
    precision: float | None = None,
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
    reference: Mapping[str, object] | None = None,
    overrides: Iterable[str] = (),
) -> Plan:
    """Check a study as `run` would, and time a few of its experiments. Nothing is written.

    Parameters
    ----------
    study
        A shipped study's name, a YAML file, a mapping or a DictConfig.
    population, statistic, method, scheme, n, B, level, experiments, seed, truth, null_value, exact, scenarios
        The design, as for `run`.
    side, estimand, terms, together, measure
        Likewise.
    precision, out, resume, workers, engine, timeout, compile, progress, name, title, aims, reference, overrides
        As for `run`.

    Returns
    -------
    Plan
        Printed, it shows the resolved config, the cells, the skips and the cost.

    Examples
    --------
    >>> import covsim
    >>> plan = covsim.plan(population="normal", statistic="mean", method=["t", "bca"], n=[10, 20], B=199)
    >>> len(plan.study.cells)
    4
    >>> plan.seconds > 0
    True
    """
    checked = checked_study(study, overrides)  # first, so that a mistake does not wait for the next line's imports
    return plan_of(checked)
