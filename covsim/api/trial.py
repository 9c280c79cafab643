"""Trying user code on a few experiments, so that a function which never works does not fill a whole study."""

from dataclasses import replace

from covsim.api.replay import rebuild
from covsim.errors import InputError, RunError
from covsim.results.disk import write_manifest
from covsim.results.manifest import Manifest
from covsim.results.rows import extras_among, is_taken
from covsim.results.store import Store
from covsim.runner.runner import Runner
from covsim.study.cell import PlannedCell
from covsim.usercode import RAISED, TIMED_OUT, never_works

TRIAL = 50  # experiments in which user code must work at least once
SUBJECTS = {"method": "", "statistic": "the statistic "}  # with which the reason of each one's failure begins


def stop_if_broken(runner: Runner, manifest: Manifest, store: Store) -> None:
    """Stop for a function that raised or timed out in the first experiments of every cell that it is part of."""
    cells = [cell for cell in runner.study.cells if cell.user_code]
    runner.ensure({cell: min(cell.experiments, TRIAL) for cell in cells})
    _refuse_clashes(cells, store)
    failures = {cell: _failures(cell, store) for cell in cells}
    for name in dict.fromkeys(name for cell in cells for name in cell.user_code):
        group = name.split()[0]
        own = [cell for cell in cells if name in cell.user_code]
        tried = [cell for cell in own if group == "method" or (group == "statistic" and cell.method.uses_statistic)]
        if not tried:
            continue
        raised = SUBJECTS[group] + RAISED
        timed_out = SUBJECTS[group] + TIMED_OUT
        if all(reason.startswith((raised, timed_out)) for cell in tried for reason in failures[cell]):
            if store.path:
                write_manifest(store.path, _not_to_be_resumed(manifest, {cell.key for cell in own}))
            reasons = failures[tried[0]]
            if reasons[0].startswith(timed_out):
                raise RunError(f"The {name} timed out in its first {len(reasons)} experiments. Raise `timeout`.")
            raise never_works(name, len(reasons), rebuild(tried[0], 0).traceback)


def _refuse_clashes(cells: list[PlannedCell], store: Store) -> None:
    for cell in cells:
        for name in filter(is_taken, extras_among(store.outcomes(cell.key, TRIAL))):
            raise InputError(
                f"The method {cell.labels.method} has an outcome called {name!r}, and the summary has a column of "
                f"that name already. Rename it, as to 'my_{name}'."
            )


def _failures(cell: PlannedCell, store: Store) -> list[str]:
    """For each experiment of the trial; empty where it worked."""
    pieces = store.blocks(cell.key, min(cell.experiments, TRIAL))
    return [reason or "" for piece in pieces for reason in piece.messages("failure")[:, 0]]


def _not_to_be_resumed(manifest: Manifest, spoilt: set[str]) -> Manifest:
    """The failures stay readable, but once the code is mended, resume=true must not bring them back."""
    cells = [replace(cell, key=manifest.stored_as[cell.key]) if cell.key in spoilt else cell for cell in manifest.cells]
    stored_as = {key: stored for key, stored in manifest.stored_as.items() if key not in spoilt}
    return replace(manifest, cells=cells, stored_as=stored_as)
