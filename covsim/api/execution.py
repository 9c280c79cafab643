"""Carrying a study out: opening its store, having the runner fill it, and writing the report."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from covsim.api import precision, trial
from covsim.api.histograms import histograms_of
from covsim.api.result import Result
from covsim.api.resuming import default_folder, disown_miscompiled, open_folder
from covsim.compiling import workload
from covsim.errors import RunError
from covsim.results.disk import claim, write_manifest
from covsim.results.manifest import Manifest
from covsim.results.own import own_measures
from covsim.results.store import Store
from covsim.runner.driver import KillsWorkers
from covsim.runner.packing import can_be_sent
from covsim.runner.progress import Progress
from covsim.runner.runner import Runner, driver_for
from covsim.study.calls import calls_of
from covsim.study.labels import phrase
from covsim.study.study import Study
from covsim.usercode.watch import Crashed

Show = Callable[[Result], None]


class Policy(Protocol):
    """A rule of its own for which experiments to run."""

    question: str  # tells its runs from those of the same study under another rule

    def fill(self, runner: Runner, manifest: Manifest, store: Store) -> Manifest:
        """Returns the manifest of what was then done."""


def execute_as_command(study: Study, show: Show, policy: Policy | None = None) -> Result:
    """The command always has a folder and shows its progress. `show` gets the result before any figure is drawn."""
    settings = study.settings
    out = settings.out or str(default_folder(study, policy.question if policy else ""))
    usual = {"out": out, "progress": settings.progress is not False}
    study = replace(study, settings=settings.model_copy(update=usual))
    return workload.never_miscompiled(lambda: _execute(study, True, policy, show))


def execute(study: Study, stop_if_broken: bool = True, policy: Policy | None = None) -> Result:
    """With the report, if it has a folder."""
    return workload.never_miscompiled(lambda: _execute(study, stop_if_broken, policy, None))


def _execute(study: Study, stop_if_broken: bool, policy: Policy | None, show: Show | None) -> Result:
    """For the command, or with a timeout, user code runs on workers, so that this process outlives a crash in it."""
    settings, is_command = study.settings, show is not None
    isolate = study.has_user_code and (settings.timeout is not None or (is_command and _can_be_sent(study)))
    with ExitStack() as stack:
        driver = stack.enter_context(driver_for(study, isolate, may_fork=is_command))
        progress = Progress(settings.progress)
        manifest, store = Manifest.of(study), Store()
        if settings.out is not None:
            stack.enter_context(claim(Path(settings.out)))
            manifest, store = open_folder(Path(settings.out), study, progress, policy.question if policy else "")
        try:
            with progress, workload.expecting(calls_of(study), but=manifest.miscompiled):
                manifest = _fill(Runner(study, store, driver, progress), manifest, store, stop_if_broken, policy)
        except (Crashed, KillsWorkers) as crash:
            raise RunError(_about(crash, study)) from None
        except workload.Miscompiled as error:
            if progress.shown:
                progress.say(f"Compiled, the {error.title} gave other values, so it starts again as plain Python.")
            if store.path:
                disown_miscompiled(store.path, study, error.title)
            raise
        if store.path is None:
            return Result(manifest, store, study)
        driver.engine.close(())
        if not manifest.histograms:
            manifest = replace(manifest, histograms=histograms_of(study))
            write_manifest(store.path, manifest)
        result = Result(manifest, store, study)
        if show:
            show(result)
        result.bring_up_to_date()
        return result


def _fill(runner: Runner, manifest: Manifest, store: Store, stop_if_broken: bool, policy: Policy | None) -> Manifest:
    """Returns the manifest of what was then done."""
    study = runner.study
    if stop_if_broken and study.has_user_code:
        trial.stop_if_broken(runner, manifest, store)
    if study.measures:  # a slip in one should not wait for the end of a long run
        runner.ensure({cell: min(cell.experiments, trial.TRIAL) for cell in study.cells})
        first = [replace(cell, experiments=min(cell.experiments, trial.TRIAL)) for cell in manifest.cells]
        own_measures(study.measures, replace(manifest, cells=first), store, with_errors=False)
    if policy:
        manifest = policy.fill(runner, manifest, store)
    elif study.settings.precision is None:
        runner.ensure({cell: cell.experiments for cell in study.cells})
    else:
        manifest = precision.run_to(study.settings.precision, runner, manifest, store)
    if study.measures:
        manifest = replace(manifest, measured=own_measures(study.measures, manifest, store))
    if store.path and (policy or study.measures or study.settings.precision):
        write_manifest(store.path, manifest)
    return manifest


def _can_be_sent(study: Study) -> bool:
    every = (one for cell in study.cells for one in (cell.source.population, cell.statistic, cell.scheme, cell.method))
    return can_be_sent(list({id(one): one for one in every if one and one.is_user_code}.values()))


def _about(crash: Crashed | KillsWorkers, study: Study) -> str:
    """What crashed, in which cells, and what became of the work."""
    keys = {crash.call.cell} if isinstance(crash, Crashed) else {cell.key for cell in crash.cells}
    involved = [cell for cell in study.cells if keys & {cell.key, cell.source.stream}]
    parts = [str(crash)]
    if involved:
        parts.append(f"That is for {phrase(involved[0].labels.pick('population', 'n'))}.")
    if isinstance(crash, KillsWorkers) and (own := {name for cell in involved for name in cell.user_code}):
        parts.append(f"It runs your {' and '.join(sorted(own))}.")
    if study.settings.out is not None:
        parts.append("Finished work is stored: resume=true goes on from it.")
    return " ".join(parts)
