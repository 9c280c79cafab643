"""Carrying a study out: computing what the store lacks, in rounds, until each cell has enough."""

import math
from collections import defaultdict
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np

from covsim.api import histograms as portraits
from covsim.api.result import Result
from covsim.api.resuming import open_folder
from covsim.contracts import Component, Floats
from covsim.errors import RunError
from covsim.report.view import phrase
from covsim.results.disk import MANIFEST, claim, write_atomically
from covsim.results.folder import Folder
from covsim.results.manifest import Manifest
from covsim.results.measures import Scores
from covsim.results.store import Store
from covsim.runner.driver import Driver, KillsWorkers
from covsim.runner.engines import can_be_sent, open_engine
from covsim.runner.piece import TEXTS, Piece
from covsim.runner.progress import Progress
from covsim.runner.schedule import Schedule, segments
from covsim.runner.stopping import first_look, next_look
from covsim.study import privacy
from covsim.study.study import Series, Study
from covsim.usercode import RAISED, TIMED_OUT
from covsim.usercode.watch import Crashed

TRIAL = 50  # experiments in which user code must work at least once


def execute(study: Study, stop_if_broken: bool = True, isolate: bool = False) -> Result:
    """With `isolate`, or a timeout, user code runs on workers, so that this process outlives a crash in it."""
    settings, manifest = study.settings, Manifest.of(study)
    with ExitStack() as stack:
        watch = stack.enter_context(study.running())
        isolate = study.has_user_code and (settings.timeout is not None or (isolate and _can_be_sent(study)))
        engine = open_engine(settings, study.has_user_code, isolate)
        driver = stack.enter_context(Driver(engine, watch if study.has_user_code else None))
        progress, store = Progress(settings.progress), Store()
        if settings.out is not None:
            stack.enter_context(claim(Path(settings.out)))
            store = open_folder(Path(settings.out), study, manifest, progress)
        with progress:
            _Rounds(study, manifest, store, driver, progress).run(stop_if_broken)
        result = Result(manifest, store, study)
        if result.out:
            driver.engine.close(())
            if not manifest.portraits:
                manifest.portraits = portraits.take(study)
                write_atomically(result.out / MANIFEST, manifest.to_json(result.out))
            result.bring_up_to_date()
    return result


def _can_be_sent(study: Study) -> bool:
    jobs = (job for source in study.sources for job in source.jobs.values())
    components: list[Component] = [source.population for source in study.sources]
    components += [component for job in jobs for component in (job.statistic, job.scheme, job.method) if component]
    return can_be_sent(list({id(one): one for one in components if one.is_user_code}.values()))


def scrub(piece: Piece, secrets: dict[str, str]) -> None:
    """An exception or a warning may quote a parameter or a path."""
    for name in TEXTS:
        if (messages := getattr(piece, name)) is not None:
            for message in set(messages.flat) - {None}:
                if (clean := privacy.scrubbed(message, secrets)) != message:
                    messages[messages == message] = clean


class _Rounds:
    def __init__(self, study: Study, manifest: Manifest, store: Store, driver: Driver, progress: Progress) -> None:
        self.study, self.manifest, self.store, self.driver, self.progress = study, manifest, store, driver, progress

    def run(self, stop_if_broken: bool) -> None:
        series = self.study.series
        if stop_if_broken and self.study.has_user_code:
            self._compute([(one, min(one.experiments, TRIAL)) for one in series if one.user_code])
            self._stop_if_broken()
        if self.study.settings.precision is None:
            self._compute([(one, one.experiments) for one in series])
        else:
            self._run_to(self.study.settings.precision)

    def _compute(self, targets: list[tuple[Series, int]]) -> None:
        wanted: dict[str, int] = defaultdict(int)
        for series, count in targets:
            wanted[series.key] = max(wanted[series.key], count)
        missing = {key: self.store.missing(key, count) for key, count in wanted.items()}
        schedule = Schedule(segments(self.study.sources, missing))
        try:
            for pieces in self.driver.run(schedule):
                for piece in pieces if self.study.has_user_code else ():
                    scrub(piece, self.study.secrets)
                self.store.add(pieces)
                self.progress.update(schedule, self.driver.engine.workers)
        except BaseException as error:
            with suppress(RunError):  # the first error is the one to tell
                self.store.flush()
            if isinstance(error, Crashed | KillsWorkers):
                raise RunError(self._about(error)) from None
            raise
        self.store.flush()

    def _about(self, crash: Crashed | KillsWorkers) -> str:
        """What crashed, in which cells, and what became of the work."""
        sources = self.study.sources_by_key()
        keys = {crash.call.cell} if isinstance(crash, Crashed) else set(crash.keys)
        involved = [series for series in self.study.series if keys & {series.key, sources[series.key].stream}]
        parts = [str(crash)]
        if involved:
            parts.append(f"That is for {phrase({name: involved[0].labels[name] for name in ('population', 'n')})}.")
        if isinstance(crash, KillsWorkers) and (own := {name for series in involved for name in series.user_code}):
            parts.append(f"It runs your {' and '.join(sorted(own))}.")
        if isinstance(self.store, Folder):
            parts.append("Finished work is stored: resume=true goes on from it.")
        return " ".join(parts)

    def _stop_if_broken(self) -> None:
        """Stop for a function that raised in every experiment of every cell that it is part of."""
        worked, failed = set(), dict[str, tuple[Series, int]]()
        sources = self.study.sources_by_key()
        for series in self.study.series:
            blocks = self.store.blocks(series.key, TRIAL) if series.user_code else ()
            reasons = [r for b in blocks for r in ([None] if b.failure is None else b.failure[:, 0])]
            for name in series.user_code:
                group = name.split()[0]
                if group == "statistic" and not sources[series.key].jobs[series.key].method.uses_statistic:
                    continue
                subject = "the statistic " if group == "statistic" else ""
                if all(str(reason).startswith((subject + RAISED, subject + TIMED_OUT)) for reason in reasons) and (
                    group in ("method", "statistic")
                ):
                    failed.setdefault(name, (series, len(reasons)))
                else:
                    worked.add(name)
        for name, (series, count) in failed.items():
            if name not in worked:
                # Once it is mended, resume=true must not bring these failures back.
                spoilt = {one.key for one in self.study.series if name in one.user_code}
                self.manifest.editions = {
                    base: key for base, key in self.manifest.editions.items() if key not in spoilt
                }
                self._save()
                reason = str(next(self.store.blocks(series.key, 1)).failure.flat[0])  # type: ignore[union-attr]
                if TIMED_OUT in reason[: len("the statistic ") + len(TIMED_OUT)]:
                    raise RunError(f"The {name} timed out in its first {count} experiments. Raise `timeout`.")
                replay = Result(self.manifest, self.store, self.study).replay_series(series, 0)
                raise RunError(f"The {name} raised in all of its first {count} experiments.\n{replay.traceback}")

    def _run_to(self, precision: float) -> None:
        """Look at counts that depend on the results alone, so that workers and interruptions cannot move them."""
        source_of = self.study.sources_by_key()
        groups = defaultdict(list)
        for series in self.study.series:
            groups[source_of[series.key]].append(series)
        looks = {
            source: first_look(precision) if group[0].chances is None else math.inf for source, group in groups.items()
        }
        while looks:
            self._compute(
                [(s, int(min(look, s.experiments))) for source, look in looks.items() for s in groups[source]]
            )
            for source, look in list(looks.items()):
                going = [series for series in groups[source] if series.experiments > look]
                hits = [self._covered(series, int(look)) for series in going]
                if hits and (further := next_look(np.concatenate(hits), int(look), precision)) > look:
                    looks[source] = further
                else:
                    del looks[source]
                    for series in going:
                        series.experiments = int(look)
        capped = [s for s in self.study.series if s.chances is None and self._is_short(s, precision)]
        if capped:
            self.manifest.notes.append(
                f"precision={precision:g} was not reached in {len(capped):,} "
                "cell(s): raise `experiments`, which caps it."
            )
        self._save()

    def _is_short(self, series: Series, precision: float) -> bool:
        share = self._covered(series, series.experiments) / series.experiments
        return bool(np.max(share * (1 - share)) > series.experiments * precision**2)

    def _save(self) -> None:
        if isinstance(self.store, Folder):
            write_atomically(self.store.path / MANIFEST, self.manifest.to_json(self.store.path))

    def _covered(self, series: Series, count: int) -> Floats:
        return np.sum(
            [Scores(block, series).covered.sum(axis=0) for block in self.store.blocks(series.key, count)], axis=0
        )
