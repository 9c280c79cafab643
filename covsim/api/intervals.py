"""`covsim.interval`: one experiment, on the user's own sample."""

import time
import warnings
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from covsim.api import own_data
from covsim.api.execution import execute
from covsim.api.limit_errors import limit_errors, settling
from covsim.api.result import Result
from covsim.api.screening import Screening, add_screening
from covsim.contracts import Method
from covsim.errors import InputError, RunError
from covsim.methods.classical import ChoosesErrors
from covsim.methods.evidence import Evidence
from covsim.report import formats, intervals, output
from covsim.report.view import verdicts
from covsim.results.disk import claim
from covsim.runner.driver import Driver
from covsim.runner.engines import one_blas_thread, open_engine
from covsim.runner.piece import Piece
from covsim.runner.spread import AmongWorkers
from covsim.runner.task import run_jobs
from covsim.study.config import Config
from covsim.study.grid import build
from covsim.study.plan import Given, Series, Study
from covsim.study.truth import NoTruths

CAUTION = (
    "Calibration treats your sample as the population. A small sample understates its own tails, so real "
    "coverage is likely to be lower than shown, most of all for skewed data."
)
KEY = ["statistic", "term", "scheme", "B", "method", "level"]


@dataclass
class Analysis:
    """The table that `interval` returns, with what lies behind it."""

    table: pd.DataFrame
    study: Study
    evidence: dict[tuple[str, str], Evidence]  # by statistic and scheme, at the largest B
    notes: list[str]
    screenings: list[Screening] = field(default_factory=list)
    calibration: Result | None = None
    out: Path | None = None

    def __str__(self) -> str:
        return intervals.terminal(self.table, self.study.sources[0].n, self.notes)

    def replicates(self, which: int = 0) -> pd.DataFrame:
        """One row for each resample, in drawn order; `which` counts statistics and schemes."""
        evidence = list(self.evidence.values())[which]
        return pd.DataFrame(evidence.replicates[0].T, columns=list(evidence.fit.statistic.terms))

    def resample(self, number: int, which: int = 0) -> Any:
        """The data behind one row of `replicates`."""
        evidence = list(self.evidence.values())[which]
        if not 0 <= number < evidence.B:
            raise InputError(f"There is no resample {number}: they run from 0 to {evidence.B - 1}.")
        return evidence.bootstrap.one_resample(number)


def interval(data: Any, /, *, overrides: Iterable[str] = (), **keys: Any) -> pd.DataFrame:
    """Intervals for an array, a DataFrame or a file: one row for each term, method and level.

    Keywords are those of a study, and `column`, `group`, `missing`, `calibrate` and the like.
    """
    analysis = analyse(data, overrides=overrides, **keys)
    for note in analysis.notes:
        warnings.warn(note, stacklevel=2)
    return analysis.table


def analyse(data: Any, /, *, overrides: Iterable[str] = (), **keys: Any) -> Analysis:
    """As `interval`, but it also keeps each replicate and its resample."""
    config, options, table = own_data.configure(data, list(overrides), keys)
    try:
        study = build(config, NoTruths(None), Given)
    except InputError as error:  # in the words of one sample, not of a study
        message = str(error).replace("The grid is empty: every combination was skipped. Why:", "No interval applies:")
        message = message.replace("ends up in no cell. Why:", "does not apply:").replace("population has", "data have")
        raise InputError(message) from None
    (source,), settings = study.sources, study.settings
    if options.calibrate and any(job.scheme and job.scheme.for_dependent_rows for job in source.jobs.values()):
        raise InputError("calibrate=true draws the rows independently, so it cannot judge a cluster or block scheme.")
    out = Path(options.out) if options.out else None
    with ExitStack() as stack:
        if out:
            stack.enter_context(claim(out, "interval"))
        engine = open_engine(settings.engine, settings.workers, study.has_user_code)
        spread = AmongWorkers(stack.enter_context(Driver(engine)))
        stack.enter_context(one_blas_thread())
        stack.enter_context(np.errstate(all="ignore"))
        started = time.monotonic()
        finished = run_jobs(list(source.jobs.values()), source.samples(range(1)), 0, spread)
        seconds, done = time.monotonic() - started, {piece.key: (piece, evidence) for piece, evidence, _ in finished}
        if all(np.isnan(piece.low).all() for piece, _, _ in finished):
            reason = finished[0][0].failure.flat[0]  # type: ignore[union-attr]
            raise RunError(f"No method gave an interval: {reason}.\n{finished[0][2].traceback}".rstrip())
        errors = limit_errors(source, done)
        rows = pd.concat(
            [_rows(s, *done[s.key], errors[s.key], source.jobs[s.key].method) for s in study.series],
            ignore_index=True,
        )
        resampled = sorted(
            (s for s in study.series if source.jobs[s.key].method.uses_replicates), key=lambda s: s.labels["B"]
        )
        widest = {(s.labels["statistic"], s.labels["scheme"]): done[s.key][1] for s in resampled}
        notes = [note.removeprefix("data: ").replace(" of data: ", ": ") for note in study.notes] + _warnings(finished)
        analysis = Analysis(rows.astype({"B": "Int64"}), study, widest, notes, out=out)
        reruns = _add_reruns(analysis, config, options.reruns) if options.reruns else None
        if options.screen:
            add_screening(analysis, done)
        if options.calibrate:
            _add_calibration(analysis, config)
        if out:
            paths = settling(source, study.series, done, spread, is_slow=seconds > 5)
            output.write(out / "intervals.csv", formats.as_csv(analysis.table))
            output.write_page(intervals.page(analysis, Path(table.origin).name, paths, reruns), out, settings.workers)
    return analysis


def _rows(series: Series, piece: Piece, evidence: Evidence, errors: Any, method: Method) -> pd.DataFrame:
    labels, resampled = series.labels, piece.bootstrap_se is not None
    blank = np.full(len(series.terms), np.nan)
    se = evidence.se_of(method.errors)[0] if isinstance(method, ChoosesErrors) and not resampled else blank
    columns = {
        "term": series.terms,
        **{name: labels[name] for name in ("method", "level")},
        **{name: getattr(piece, name)[0] for name in ("estimate", "low", "high")},
        "low_mcse": errors[0],
        "high_mcse": errors[1],
        "bias": evidence.bootstrap_bias[0] if resampled else blank,
        "se": evidence.bootstrap_se[0] if resampled else se,
        "median": evidence.quantile(0.5, "linear")[0] if resampled else blank,
        "defined": evidence.defined[0] / evidence.B if resampled else blank,
        **{name: labels[name] for name in ("statistic", "scheme", "B", "n")},
        "failure": None if piece.failure is None else piece.failure[0],
    }
    return pd.DataFrame(columns)


def _warnings(finished: list[Any]) -> list[str]:
    found = (message for piece, _, _ in finished if piece.warning is not None for message in piece.warning.flat)
    return list(dict.fromkeys(filter(None, found)))


def _with(config: Config, **changes: Any) -> Config:
    """The methods that suited the data need not all suit a study of them."""
    grid = replace(config.grids[None], axes=config.grids[None].axes.model_copy(update=changes))
    return replace(config, grids={None: grid}, asked={})


def _joined(table: pd.DataFrame, more: pd.DataFrame) -> pd.DataFrame:
    return table.merge(more.astype({"scheme": table.scheme.dtype}), on=KEY, how="left")


def _add_reruns(analysis: Analysis, config: Config, count: int) -> pd.DataFrame:
    reruns = execute(build(_with(config, experiments=count), NoTruths(None), Given)).experiments
    spread = reruns.groupby(KEY, dropna=False, sort=False)[["low", "high"]].agg(["mean", "std"])
    spread.columns = ["low_mean", "low_sd", "high_mean", "high_sd"]
    analysis.table = _joined(analysis.table, spread.reset_index())
    return reruns


def _add_calibration(analysis: Analysis, config: Config) -> None:
    analysis.calibration = execute(build(_with(config)))
    summary = analysis.calibration.summary
    measures = summary[[*KEY, "coverage", "coverage_mcse", "too_low", "too_high"]].assign(verdict=verdicts(summary))
    analysis.table = _joined(analysis.table, measures)
    analysis.notes.append(CAUTION)
