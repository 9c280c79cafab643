"""`covsim.check`: have a study's numbers moved since they were stored?"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from covsim.api.execution import execute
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
from covsim.api.replay import rebuild
from covsim.errors import InputError
from covsim.results.disk import write_atomically
from covsim.study import privacy
from covsim.study.building import build
from covsim.study.cell import simulation_notes
from covsim.study.config import changes_of, refuse, take, with_changes
from covsim.study.settings import Checked
from covsim.validate.baselines.file import Damaged, as_text, read
from covsim.validate.baselines.lines import Lines, lines_of
from covsim.validate.baselines.verdicts import Verdict, compare, new_exceptions


class _Options(Checked):
    baseline: str
    update: bool = False
    exceptions: bool = False


@keywords_as_overrides
def check(
    study: StudyLike | None = None,
    *,
    baseline: PathLike | None = None,
    update: bool | None = None,
    exceptions: bool | None = None,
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
) -> Verdict:
    """Run a study, and test whether its coverage, rejection or outcomes have moved since they were stored.

    On the same samples, code that draws no random numbers fails on any change. Other code, if it has not changed,
    fails at most 1 time in 1,000. An exception that the baseline lacks always fails.

    Parameters
    ----------
    study
        A shipped study's name, a YAML file, a mapping or a DictConfig.
    baseline
        The file that holds the stored figures.
    update
        Write that file, instead of comparing with it.
    exceptions
        Let an update record exceptions that the baseline lacks. Otherwise it fails on them, and writes nothing.
    population, statistic, method, scheme, n, B, level, experiments, seed, truth, null_value, exact, scenarios
        The design, as for `run`.
    side, estimand, terms, together, measure
        Likewise.
    workers, engine, timeout, compile, progress, name, title, aims, reference, overrides
        As for `run`.

    Returns
    -------
    Verdict
        True if nothing moved. Printed, it says what did.

    Examples
    --------
    >>> import covsim
    >>> study = {"population": "normal", "statistic": "mean", "method": "t", "n": 10, "experiments": 2000}
    >>> _ = covsim.check(study, baseline="t.tsv", update=True)
    >>> covsim.check(study, baseline="t.tsv", seed=2).passed
    True
    """
    options, changes = take(changes_of(overrides), _Options)
    refuse(changes, ("precision", "resume", "out"), "check")
    path, config = Path(options.baseline), with_changes(study, changes)
    if not options.update and not path.exists():
        raise InputError(f"There is no baseline {path}. Write it with update=true.")
    # Even an update reads it first, so as never to overwrite a file that is no baseline.
    before = _known(path) if options.update else read(path)
    # Stored experiments are never reused: the point is to see what the code does today.
    config = replace(config, settings=config.settings.model_copy(update={"out": None, "precision": None}))
    result = execute(build(config), stop_if_broken=options.update)
    with result.study.running():
        now = lines_of(result)
        unknown = [] if options.update and options.exceptions else list(new_exceptions(before, now))
        if not options.update:
            verdict = compare(before, now)
        elif unknown:
            advice = "Mend the exceptions, or record them with exceptions=true."
            verdict = Verdict(f"FAIL: {path} was not written. {advice}", [text for text, _ in unknown])
        else:
            write_atomically(path, as_text(now))
            verdict = Verdict(f"Wrote {len(now):,} cell(s) to {path}.")
        traceback = rebuild(unknown[0][1].cell, unknown[0][1].experiments[0]).traceback if unknown else ""
    summary = " ".join([verdict.summary, *simulation_notes(result.manifest.cells)])
    return replace(verdict, summary=summary, traceback=privacy.scrubbed(traceback, result.study.secrets))


def _known(path: Path) -> Lines:
    """What an update is about to replace."""
    try:
        return read(path) if path.exists() else {}
    except Damaged:
        return {}
