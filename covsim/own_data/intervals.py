"""Computing the intervals of one sample, and whatever more was asked about them."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd

from covsim.api.execution import execute
from covsim.api.result import Result
from covsim.bootstrap.loop import Sharing
from covsim.compiling import workload
from covsim.errors import RunError
from covsim.own_data import tails
from covsim.own_data.adjusting import adjusted_limits
from covsim.own_data.analysis import Analysis
from covsim.own_data.checking import notes_on, study_for
from covsim.own_data.limit_errors import limit_errors, settling
from covsim.own_data.page import page
from covsim.own_data.recommending import by_calibration, by_question
from covsim.own_data.request import IntervalCall, call_of
from covsim.own_data.results import rows_of
from covsim.own_data.screening import Screening, screen_all
from covsim.own_data.withholding import without_unsound_limits
from covsim.populations import File
from covsim.report import formats, output
from covsim.report.verdicts import CONSERVATIVE, HOLDS, verdicts
from covsim.results.disk import claim, set_aside
from covsim.runner.engines import one_blas_thread
from covsim.runner.evaluation import Evaluated, evaluate
from covsim.runner.runner import driver_for, scrub
from covsim.runner.spread import AmongWorkers
from covsim.study.calls import calls_of
from covsim.study.cell import PlannedCell
from covsim.study.importing import importable
from covsim.study.overrides import Words
from covsim.study.study import Study

CAUTION = (
    "Calibration treats your sample as the population. A small sample understates its own tails, so real "
    "coverage is likely to be lower than shown, most of all for skewed data."
)
KEY = ["statistic", "term", "scheme", "B", "method", "level", "side"]  # of a row of the table
SLOW = 5.0  # seconds for one bootstrap, beyond which the page does without reruns


def analysis_of(data: object, words: Words) -> Analysis:
    """What `interval` and `analyse` do."""
    return workload.never_miscompiled(lambda: _analysis_of(data, words))


def _analysis_of(data: object, words: Words) -> Analysis:
    with ExitStack() as stack:
        stack.enter_context(importable())
        call = call_of(data, words)
        study = study_for(call)
        out = Path(call.options.out) if call.options.out else None
        if out:
            stack.enter_context(claim(out, "interval"))
        sharing = AmongWorkers(stack.enter_context(driver_for(study)))
        stack.enter_context(workload.expecting(calls_of(study, experiments=1)))
        stack.enter_context(one_blas_thread())
        stack.enter_context(np.errstate(all="ignore"))

        done, seconds = _computed(study, sharing)
        larger_B = max(tails.larger_B(one) for one in done)
        if "B" not in call.given and larger_B > max(call.grid.axes.B):
            call = call._replace(grid=call.grid.with_axes(B=[larger_B]))
            study = study_for(call)
            done, seconds = _computed(study, sharing)
        done = [without_unsound_limits(one, was_named="method" in call.given) for one in done]
        analysis, reruns = _analysis(call, study, done)
        if out:
            analysis = _write_table(analysis, out)
            paths = settling(done, sharing, is_slow=seconds > SLOW)
            output.write_page(page(analysis, Path(call.table.origin).name, paths, reruns), out, call.settings.workers)
        return analysis


def _computed(study: Study, sharing: Sharing) -> tuple[list[Evaluated], float]:
    """For each of the study's cells, in their order; and the seconds that it took."""
    started = time.monotonic()
    distinct = list({cell.key: cell for cell in study.cells}.values())
    by_key = {one.cell.key: one for one in evaluate(distinct, distinct[0].source.samples(range(1)), 0, sharing)}
    done = [by_key[cell.key]._replace(cell=cell) for cell in study.cells]
    for one in done:
        scrub(one.piece, study.secrets)
    if all(np.isnan(one.piece.numbers("low")).all() for one in done):
        reason = done[0].piece.messages("failure").flat[0] or "it gives no limits"
        raise RunError(f"No method gave an interval: {reason}.\n{done[0].traceback}".rstrip())
    return done, time.monotonic() - started


def _analysis(call: IntervalCall, study: Study, done: Sequence[Evaluated]) -> tuple[Analysis, pd.DataFrame | None]:
    """With the experiments of any reruns."""
    parts = [rows_of(one, errors) for one, errors in zip(done, limit_errors(done), strict=True)]
    table = pd.concat(parts, ignore_index=True).astype({"B": "Int64"})
    warned = (message for one in done for message in one.piece.messages("warning").flat if message)
    notes = [*notes_on(study, call.table.rows), *dict.fromkeys(warned)]
    resampled = sorted((one for one in done if one.cell.method.uses_replicates), key=lambda one: one.evidence.B)
    widest = {(one.cell.labels.statistic, one.cell.labels.scheme): one.evidence for one in resampled}

    reruns, calibration = None, None
    screenings: list[Screening] = []
    if call.options.reruns:
        grid = call.grid.with_axes(experiments=call.options.reruns)
        reruns = _with_side(execute(call.study(grid, is_of_the_data=True)).experiments)
        table = _joined(table, _spread_of(reruns))
    if call.options.screen:
        screenings, (low, high) = screen_all(widest, done)
        table = table.assign(low_screened=low, high_screened=high)
        notes += [screening.note for screening in screenings]
    if call.options.calibrate:  # the methods that suited the data need not all suit a study of them
        calibration = execute(call.study())
        table = _joined(table, _coverages(calibration))
        notes.append(CAUTION)

    # What has no limits has nothing that derives from them; and a point is said to be one.
    table.loc[table.low.isna(), [name for name in table if name.startswith(("low_", "high_"))]] = np.nan
    points = list(dict.fromkeys(table.method[table.low == table.high]))
    if points and table.term.nunique() == 1:
        notes.append(f"The limits of {', '.join(points)} are equal for lack of variation, not for certainty.")
    cells = [one.cell for one in done for _ in one.cell.terms]
    table = _with_recommendation(table, cells, calibration)
    has_names = isinstance(call.table, File) or call.table.rows.measured != ["x"]
    return Analysis(table, study, widest, notes, screenings, calibration, cells, has_names), reruns


def _with_recommendation(table: pd.DataFrame, cells: list[PlannedCell], calibration: Result | None) -> pd.DataFrame:
    """And with adjusted limits, where the calibration shows no method to hold."""
    ranked = list(by_question(table, cells))
    if calibration:
        ranked = [by_calibration(table, rivals) for rivals in ranked]
        firsts = table.iloc[[rivals[0].place for rivals in ranked]]
        is_wanted = ~firsts.verdict.isin([HOLDS, CONSERVATIVE]) & firsts.low.notna()
        if wanted := list(compress(ranked, is_wanted)):
            table = table.join(adjusted_limits(table, wanted, calibration))
    return table.assign(recommended=table.index.isin([rivals[0].place for rivals in ranked]))


def _joined(table: pd.DataFrame, more: pd.DataFrame) -> pd.DataFrame:
    return table.merge(more.astype({"scheme": table.scheme.dtype}), on=KEY, how="left")


def _with_side(rows: pd.DataFrame) -> pd.DataFrame:
    return rows if "side" in rows else rows.assign(side="two")


def _spread_of(reruns: pd.DataFrame) -> pd.DataFrame:
    spread = reruns.groupby(KEY, dropna=False, sort=False)[["low", "high"]].agg(["mean", "std"])
    return spread.set_axis(["low_mean", "low_sd", "high_mean", "high_sd"], axis=1).reset_index()


def _coverages(calibration: Result) -> pd.DataFrame:
    summary = _with_side(calibration.measured)
    return summary[[*KEY, "coverage", "coverage_mcse", "too_low", "too_high"]].assign(verdict=verdicts(summary))


def _write_table(analysis: Analysis, out: Path) -> Analysis:
    text, notes = formats.as_csv(analysis.table), list(analysis.notes)
    if earlier := set_aside(out / "intervals.csv", text):
        notes.append(f"The other intervals that were in this folder are now in {earlier.parent.name}/{earlier.name}.")
    output.write(out / "intervals.csv", text)
    return replace(analysis, notes=notes, out=out)
