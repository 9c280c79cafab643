"""Carrying a study out: computing what the store lacks, in rounds, until each cell has enough."""

import math
import uuid
from collections import defaultdict
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from covsim.api import portraits
from covsim.api.progress import Progress
from covsim.api.result import Result
from covsim.contracts import Floats
from covsim.errors import RunError
from covsim.report.study import as_yaml
from covsim.results.folder import MANIFEST, Folder, claim, write_atomically
from covsim.results.manifest import Damaged, Manifest
from covsim.results.measures import Scores
from covsim.results.store import Store
from covsim.runner.driver import Driver
from covsim.runner.engines import open_engine
from covsim.runner.schedule import Schedule, segments
from covsim.streams import digest
from covsim.study.plan import Series, Study
from covsim.usercode import RAISED

TRIAL = 50  # experiments in which user code must work at least once


def execute(study: Study, stop_if_broken: bool = True) -> Result:
    settings, manifest = study.settings, Manifest.of(study)
    with ExitStack() as stack:
        user_code = any(series.user_code for series in study.series)
        driver = stack.enter_context(Driver(open_engine(settings.engine, settings.workers, user_code)))
        progress, store = Progress(settings.progress), Store()
        if settings.out is not None:
            stack.enter_context(claim(Path(settings.out)))
            store = _open_folder(Path(settings.out), study, manifest, progress)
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


def _open_folder(path: Path, study: Study, manifest: Manifest, progress: Progress) -> Folder:
    before = None
    try:
        before = Manifest.read(path / MANIFEST) if (path / MANIFEST).exists() else None
    except Damaged:
        progress.say(f"{path / MANIFEST} is damaged, and is written anew; cells with your own code start afresh.")
    folder = Folder(path)
    for problem in folder.problems:
        progress.say(f"{problem}; its experiments are computed again.")
    folder.tidy()
    manifest.editions = dict(before.editions) if before else {}
    if _choose_editions(study, manifest):
        progress.say(
            "Cells with your own code start afresh, as the code may have changed. "
            "To reuse them, run with resume=true from the start."
        )
    if before and {s.key for s in before.series} == {s.key for s in manifest.series}:
        manifest.portraits = before.portraits
    elif before:  # its numbers are still in the folder, and this says whose they are
        write_atomically(path / "earlier" / f"{digest(before.to_json())[:12]}.json", before.to_json())
    write_atomically(path / MANIFEST, manifest.to_json())
    write_atomically(path / "config.yaml", as_yaml(manifest.config), durable=False)
    return folder


def _choose_editions(study: Study, manifest: Manifest) -> int:
    """User code may have changed unseen, so without `resume` its cells get keys that nothing has used."""
    own = {series.key for series in study.series if series.user_code}
    stale = 0 if study.settings.resume else len(own & manifest.editions.keys())
    for key in own:
        if not (study.settings.resume and key in manifest.editions):
            manifest.editions[key] = uuid.uuid4().hex
    rename(study, {key: manifest.editions[key] for key in own})
    return stale


def rename(study: Study, keys: dict[str, str]) -> None:
    for series in study.series:
        series.key = keys.get(series.key, series.key)
    for source in study.sources:
        jobs = [replace(job, key=keys.get(key, key)) for key, job in source.jobs.items()]
        source.jobs = {job.key: job for job in jobs}


class _Rounds:
    def __init__(self, study: Study, manifest: Manifest, store: Store, driver: Driver, progress: Progress) -> None:
        self.study, self.manifest, self.store, self.driver, self.progress = study, manifest, store, driver, progress

    def run(self, stop_if_broken: bool) -> None:
        series = self.study.series
        if stop_if_broken and any(one.user_code for one in series):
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
        source_of = {key: source for source in self.study.sources for key in source.jobs}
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


def first_look(precision: float) -> int:
    """Stopping on a handful of misses would flatter a coverage near 1; this keeps the bias negligible."""
    return math.ceil(8 / precision)


def next_look(covered: Floats, count: int, precision: float) -> int:
    """How many experiments to have before looking again; `count` itself if that is enough."""
    # Two added hits and misses keep a lucky run without misses from looking exact.
    share = (covered + 2) / (count + 4)
    needed = math.ceil(np.max(share * (1 - share)) / precision**2)
    # At most doubling: an early, noisy coverage must not commit the run to far too many.
    return count if needed <= count else max(min(needed, 2 * count), math.ceil(1.05 * count))
