"""Carrying a study out: computing what the store lacks, in rounds, until each cell has enough."""

import math
from collections import defaultdict
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np

from covsim.api import portraits
from covsim.api.precision import first_look, next_look
from covsim.api.progress import Progress
from covsim.api.result import Result
from covsim.api.resuming import open_folder
from covsim.contracts import Floats
from covsim.errors import RunError
from covsim.results.disk import MANIFEST, claim, write_atomically
from covsim.results.folder import Folder
from covsim.results.manifest import Manifest
from covsim.results.measures import Scores
from covsim.results.store import Store
from covsim.runner.driver import Driver
from covsim.runner.engines import open_engine
from covsim.runner.schedule import Schedule, segments
from covsim.study.plan import Series, Study
from covsim.usercode import RAISED

TRIAL = 50  # experiments in which user code must work at least once


def execute(study: Study, stop_if_broken: bool = True) -> Result:
    settings, manifest = study.settings, Manifest.of(study)
    with ExitStack() as stack:
        driver = stack.enter_context(Driver(open_engine(settings.engine, settings.workers, study.has_user_code)))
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
                write_atomically(result.out / MANIFEST, manifest.to_json())
            result.bring_up_to_date()
    return result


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
                self.store.add(pieces)
                self.progress.update(schedule, self.driver.engine.workers)
        except BaseException:
            with suppress(RunError):  # the first error is the one to tell
                self.store.flush()
            raise
        self.store.flush()

    def _stop_if_broken(self) -> None:
        """Stop for a function that raised in every experiment of every cell that it is part of."""
        worked, failed = set(), dict[str, tuple[Series, int]]()
        for series in self.study.series:
            blocks = self.store.blocks(series.key, TRIAL) if series.user_code else ()
            reasons = [r for b in blocks for r in ([None] if b.failure is None else b.failure[:, 0])]
            for name in series.user_code:
                prefix = {"method": RAISED, "statistic": f"the statistic {RAISED}"}.get(name.split()[0])
                if prefix and all(isinstance(reason, str) and reason.startswith(prefix) for reason in reasons):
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
            write_atomically(self.store.path / MANIFEST, self.manifest.to_json())

    def _covered(self, series: Series, count: int) -> Floats:
        return np.sum(
            [Scores(block, series).covered.sum(axis=0) for block in self.store.blocks(series.key, count)], axis=0
        )
