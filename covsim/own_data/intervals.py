"""`covsim.interval`: one experiment, on the user's own sample."""

import time
import warnings
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from covsim.api.execution import execute, scrub
from covsim.api.result import Result
from covsim.bootstrap.evidence import Evidence
from covsim.bootstrap.rules import Verdict
from covsim.contracts import Floats, Method, Samples
from covsim.errors import InputError, RunError
from covsim.methods.classical import ChoosesErrors
from covsim.own_data import page as intervals
from covsim.own_data import request as own_data
from covsim.own_data import tails
from covsim.own_data.limit_errors import limit_errors, settling
from covsim.own_data.screening import Screening, add_screening
from covsim.report import formats, output
from covsim.report.view import verdicts
from covsim.results.disk import claim, set_aside
from covsim.runner.driver import Driver
from covsim.runner.engines import one_blas_thread, open_engine
from covsim.runner.evaluation import run_jobs
from covsim.runner.piece import Piece
from covsim.runner.spread import AmongWorkers
from covsim.study.building import build
from covsim.study.config import Config
from covsim.study.importing import importable
from covsim.study.study import Given, Job, Series, Study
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
        return intervals.terminal(self)

    @property
    def yardsticks(self) -> set[str]:
        """The methods that could not be used on real data."""
        return {series.labels["method"] for series in self.study.series if series.is_yardstick}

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
    with importable():
        return _analyse(own_data.configure(data, list(overrides), keys))


def _study_of(config: Config, calibrate: bool) -> Study:
    try:
        study = build(config, NoTruths(None), Given)
    except InputError as error:  # in the words of one sample, not of a study
        message = str(error).replace("The grid is empty: every combination was skipped. Why:", "No interval applies:")
        message = message.replace("ends up in no cell. Why:", "does not apply:").replace("population has", "data have")
        raise InputError(message) from None
    (source,) = study.sources
    study.notes += _ignoring_clusters(study)
    if calibrate and any(job.statistic.cluster_column for job in source.jobs.values()):
        raise InputError("calibrate=true draws rows and not groups, so it cannot judge a model with random effects.")
    for scheme in {id(job.scheme): job.scheme for job in source.jobs.values() if job.scheme}.values():
        if calibrate and scheme.for_dependent_rows:
            raise InputError(
                "calibrate=true draws the rows independently, so it cannot judge a cluster or block scheme."
            )
        tails.require_variation(scheme, source.samples(range(1)))
    return study


def _ignores(job: Job, cluster: str, sample: Samples) -> bool:
    if job.statistic.cluster_column == cluster:
        return False
    if job.scheme:
        return not (job.scheme.for_dependent_rows or job.scheme.shared_column(sample) == cluster)
    return not (job.method.is_user_code or job.statistic.error_kinds)


def _ignoring_clusters(study: Study) -> list[str]:
    """What takes the rows as independent may stand beside other intervals, as a contrast, but not in their place."""
    (source,) = study.sources
    if not (cluster := source.population.design.cluster):
        return []
    sample = source.samples(range(1))
    blind = [one.labels for one in study.series if _ignores(source.jobs[one.key], cluster, sample)]
    names = dict.fromkeys(labels["scheme"] or labels["method"] for labels in blind)
    problem = f"The rows count as independent for {', '.join(names)}, whatever their {cluster!r}"
    if len(blind) == len(study.series):
        raise InputError(f"{problem}. Use scheme=cluster and a method that resamples; or leave out cluster=.")
    return [f"{problem}."] if blind else []


class _Computed(NamedTuple):
    finished: list[tuple[Piece, Evidence, Verdict]]
    needed: dict[str, Floats]  # for each job, the B that its terms need, where they have too few
    seconds: float


def _compute(study: Study, spread: AmongWorkers) -> _Computed:
    (source,), started = study.sources, time.monotonic()
    finished = run_jobs(list(source.jobs.values()), source.samples(range(1)), 0, spread)
    for piece, _, _ in finished:
        scrub(piece, study.secrets)
    if all(np.isnan(piece.low).all() for piece, _, _ in finished):
        reason = finished[0][0].failure.flat[0]  # type: ignore[union-attr]
        raise RunError(f"No method gave an interval: {reason}.\n{finished[0][2].traceback}".rstrip())
    needed = {piece.key: tails.resamples_needed(piece, evidence, v.outermost) for piece, evidence, v in finished}
    return _Computed(finished, needed, time.monotonic() - started)


def _analyse(call: own_data.OwnData) -> Analysis:
    config, options, table, given = call
    study = _study_of(config, options.calibrate)
    settings = study.settings
    out = Path(options.out) if options.out else None
    with ExitStack() as stack:
        if out:
            stack.enter_context(claim(out, "interval"))
        watch = stack.enter_context(study.running())
        engine = open_engine(settings, study.has_user_code)
        spread = AmongWorkers(stack.enter_context(Driver(engine, watch if study.has_user_code else None)))
        stack.enter_context(one_blas_thread())
        stack.enter_context(np.errstate(all="ignore"))
        finished, needed, seconds = _compute(study, spread)
        (source,) = study.sources
        larger = max(tails.larger_B(needed[key], job, source.n) for key, job in source.jobs.items())
        if "B" not in given and larger > max(config.grids[None].axes.B):
            config = _with(config, B=[larger])
            study = _study_of(config, options.calibrate)
            finished, needed, seconds = _compute(study, spread)
        (source,), done = study.sources, {piece.key: (piece, evidence) for piece, evidence, _ in finished}
        for key, (piece, evidence) in done.items():
            tails.withhold(piece, needed[key], source.jobs[key].B)
            if "method" not in given:
                _withhold_uncovered(piece, source.jobs[key], evidence.samples)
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
        _finish(analysis)
        if out:
            paths = settling(source, study.series, done, spread, is_slow=seconds > 5)
            table_text = formats.as_csv(analysis.table)
            if earlier := set_aside(out / "intervals.csv", table_text):
                analysis.notes.append(
                    f"The other intervals that were in this folder are now in {earlier.parent.name}/{earlier.name}."
                )
            output.write(out / "intervals.csv", table_text)
            output.write_page(intervals.page(analysis, Path(table.origin).name, paths, reruns), out, settings.workers)
    return analysis


def _withhold_uncovered(piece: Piece, job: Job, sample: Samples) -> None:
    """Unless it is asked for by name, a method gives no limits for a term that it is known not to cover."""
    reasons = dict(job.statistic.uncovered(job.scheme, sample)) if job.scheme else {}
    usual = job.statistic.usual_methods(job.scheme, sample) if job.scheme else None
    if usual and job.method.kind not in usual:  # it is here for another statistic, or another scheme
        reasons[f"for this statistic and scheme, use {usual[0]}"] = np.ones(len(job.statistic.terms), dtype=bool)
    if not job.method.knows_ranks:
        reasons["for a rank, use simultaneous"] = np.array([term.startswith("rank[") for term in job.statistic.terms])
    for reason, terms in reasons.items():
        if terms.any():
            piece.low[0, terms] = piece.high[0, terms] = np.nan
            piece.failure = np.where(
                terms, reason, np.full(piece.low.shape, None) if piece.failure is None else piece.failure
            )


def _finish(analysis: Analysis) -> None:
    """What has no limits has nothing that derives from them; and a point is said to be one."""
    table = analysis.table
    derived = [name for name in table if name.startswith(("low_", "high_"))]
    table.loc[table.low.isna(), derived] = np.nan
    points = list(dict.fromkeys(table.method[table.low == table.high]))
    if points and table.term.nunique() == 1:
        analysis.notes.append(f"The limits of {', '.join(points)} are equal for lack of variation, not for certainty.")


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
        "se": np.where(evidence.defined[0] > 0, evidence.bootstrap_se[0], np.nan) if resampled else se,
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
