"""`covsim.run`."""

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
lazy from covsim.api.execution import execute
lazy from covsim.api.result import Result


@keywords_as_overrides
def run(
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
) -> Result:
    """Run a study.

    A keyword that is left out keeps the value that `study` gives it, or else its default.

    Parameters
    ----------
    study
        A shipped study's name, a YAML file, a mapping or a DictConfig.
    population
        What samples are drawn from: a name, a `covsim.populations` object, a SciPy distribution, an array or DataFrame,
        or a function `f(n, rng)`. Like the next three, it may be a list, or a mapping from labels.
    statistic
        What is estimated: a name, a `covsim.statistics` object, or a function of the sample. It may be left out if
        no method uses it.
    method
        What is studied: a name, a `covsim.methods` object, or a function. That returns `(low, high)`, or a dict with
        any of `estimate`, `se`, `df`, `low`, `high`, `p` and numbers of its own.
    scheme
        How samples are resampled. The default is "case".
    n
        The sample size. Like the next two, it may be a list.
    B
        The number of resamples. The default is 1999.
    level
        The confidence level, or one less the size of a test. The default is 0.95.
    experiments
        How many for each cell. The default is 10,000.
    seed
        The default is 1.
    truth
        What the methods aim at, where covsim does not know: a number, a mapping by label or by term,
        a function of the population's parameters, or "simulate".
    null_value
        What the tests test, and what an interval rejects by excluding it: a number, "truth", or a list of those.
    side
        "two", which is the default; "lower" for [low, inf); "upper" for (-inf, high]; or a list of those.
    estimand
        The one thing that all statistics and methods aim at: a statistic, such as "mean", or any name for `truth`.
    terms
        The terms to keep. By default all are, or those that a `truth` by term has.
    together
        Rows of the population's parameters, and perhaps of `n`, to sweep instead of crossing them.
    measure
        Your own measures, as a mapping from names to functions. See `Result.measure`.
    exact
        For a proportion, enumerate the samples instead of drawing them.
    scenarios
        A mapping from labels to partial grids, of which the study is the union; or the labels to keep.
    precision
        Stop once coverage and rejection have this Monte Carlo error. `experiments` is then a cap.
    out
        The folder for the results and the report. Without it, nothing is written.
    resume
        Go on from the stored cells that run your own code, which otherwise start afresh.
    workers
        The most processes to use. The default is one for each core.
    engine
        "local", "dask", `{"address": ...}` or a Dask Client.
    timeout
        The seconds that one call of your own code may take.
    compile
        False keeps your own statistics as plain Python. By default they are compiled where that repays the time.
    progress
        Whether to show a progress bar. By default there is one on a terminal and in a notebook.
    name, title, aims
        For the folder and the report.
    reference
        Published figures, to be shown beside the study's.
    overrides
        Words as on the command line, such as "method.bca.ties=strict". They win over keywords.

    Returns
    -------
    Result
        Its `summary` has a row for each cell.

    Raises
    ------
    InputError
        If the study is not valid. It is checked before any work.
    RunError
        If the run cannot go on.

    Examples
    --------
    >>> import covsim
    >>> result = covsim.run(population="normal", statistic="mean", method=["t", "z"], n=5, experiments=20_000)
    >>> result.summary[["method", "coverage"]].round(2)
      method  coverage
    0      t      0.95
    1      z      0.88
    """
    checked = checked_study(study, overrides)  # first, so that a mistake does not wait for the next line's imports
    return execute(checked)
