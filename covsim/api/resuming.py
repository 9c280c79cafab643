"""Taking up a folder that earlier runs may have used: what is reused, and what starts afresh."""

import uuid
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from covsim.api.extending import extends
from covsim.compiling import workload
from covsim.errors import InputError
from covsim.report.formats import as_yaml
from covsim.results.disk import MANIFEST, keep_earlier, own_folder, write_atomically, write_manifest
from covsim.results.folder import Folder
from covsim.results.manifest import Damaged, EarlierVersions, Manifest
from covsim.results.scores import Scores
from covsim.runner.evaluation import run_task
from covsim.runner.progress import Progress
from covsim.study import importing, privacy
from covsim.study.calls import resampled_functions
from covsim.study.cell import Cell, PlannedCell
from covsim.study.study import Study
from covsim.wording import relative

RECHECKED = 20  # experiments of an older run that the present code must reproduce, and as many of its failures


def _goes_on_from(before: Manifest, manifest: Manifest, folder: Path, question: str) -> bool:
    if question or before.solved:
        return before.solved is not None and before.solved["question"] == question
    return extends(manifest, before, folder)


def default_folder(study: Study, question: str = "") -> Path:
    """The folder under `outputs/` that this study goes on from, or else a new one. `solve` gives its `question`."""
    name = "".join(c if c.isalnum() or c in "-_ " else "_" for c in study.settings.name)[:100].strip() or "study"
    manifest = Manifest.of(study)

    def is_extended(folder: Path) -> bool:
        try:
            return _goes_on_from(Manifest.read(folder / MANIFEST), manifest, folder, question)
        except Damaged:  # it describes nothing that could be lost, and its experiments may serve
            return (folder / "experiments").is_dir()

    return own_folder(Path("outputs", f"{name}_solved" if question else name).absolute(), is_extended)


def open_folder(path: Path, study: Study, progress: Progress, question: str = "") -> tuple[Manifest, Folder]:
    """Make the folder that of this study. What it held before stays readable."""
    before = _manifest_in(path, progress)
    folder = Folder(path)
    for problem in folder.problems:
        progress.say(f"{problem}; its experiments are computed again.")
    folder.tidy()
    folder.is_eager = study.has_user_code

    manifest = replace(Manifest.of(study), code=importing.code_fingerprint() if study.has_user_code else "")
    folder.stored_as = _keys_for_user_code(study, before.stored_as if before else {}, manifest.code, folder, progress)
    manifest = replace(manifest, stored_as=folder.stored_as)
    earlier_faults = before.miscompiled if before and study.settings.resume else ()
    manifest = replace(manifest, miscompiled=sorted({*earlier_faults, *workload.distrusted()}))
    if before:
        is_another_job = not _goes_on_from(before, manifest, path, question)
        has_same_cells = before.stored_keys == manifest.stored_keys
        if is_another_job or not has_same_cells:
            earlier = keep_earlier(path, before)
        if is_another_job:
            progress.say(f"{relative(path)} held another study, which stays readable as {relative(earlier)}.")
        if has_same_cells:
            manifest = replace(manifest, histograms=before.histograms)
        manifest = replace(manifest, earlier_versions=_earlier_versions(before, manifest, folder))
    write_manifest(path, manifest)
    write_atomically(path / "config.yaml", as_yaml(privacy.portable(manifest.config, path)), durable=False)
    return manifest, folder


def _manifest_in(path: Path, progress: Progress) -> Manifest | None:
    try:
        return Manifest.read(path / MANIFEST) if (path / MANIFEST).exists() else None
    except Damaged:
        progress.say(f"{path / MANIFEST} is damaged, and is written anew; cells with your own code start afresh.")
        return None


def _earlier_versions(before: Manifest, manifest: Manifest, folder: Folder) -> list[EarlierVersions]:
    earlier = list(before.earlier_versions)
    if before.versions != manifest.versions:
        recorded = {name for one in earlier for name in one["files"]}
        earlier.append({"versions": before.versions, "files": sorted(folder.files.keys() - recorded)})
    return earlier


def _fresh_keys(cells: Iterable[Cell]) -> dict[str, str]:
    return {cell.key: uuid.uuid4().hex for cell in cells if cell.user_code}


def with_keys_for(manifest: Manifest) -> Manifest:
    """For the cells that a run has taken on since it began."""
    return replace(manifest, stored_as={**_fresh_keys(manifest.cells), **manifest.stored_as})


def disown_miscompiled(path: Path, study: Study, title: str) -> None:
    """Give the cells that may hold this statistic's compiled values new keys, under which nothing is stored."""
    manifest = Manifest.read(path / MANIFEST)
    labels = {cell.labels.statistic for cell, statistic in resampled_functions(study) if statistic.title == title}
    fresh = _fresh_keys(cell for cell in manifest.cells if cell.labels.statistic in labels)
    miscompiled = [*manifest.miscompiled, title]
    write_manifest(path, replace(manifest, stored_as={**manifest.stored_as, **fresh}, miscompiled=miscompiled))


def _keys_for_user_code(
    study: Study, latest: Mapping[str, str], code: str, folder: Folder, progress: Progress
) -> dict[str, str]:
    """User code may have changed unseen, so without `resume` its cells get keys that nothing has used."""
    fresh = _fresh_keys(study.cells)
    if study.settings.resume:
        return {**fresh, **latest, **_further_runs(study, latest, code, folder)}
    if fresh.keys() & latest.keys():
        progress.say(
            "Cells with your own code start afresh, as the code may have changed. "
            "To go on from what is stored instead, stop this run and add resume=true."
        )
    return {**latest, **fresh}


def _further_runs(study: Study, latest: Mapping[str, str], code: str, folder: Folder) -> dict[str, str]:
    """A run that was begun afresh by mistake must not cost the work of the one before it.

    `resume` vouches only for the latest run. An older one that came further is taken up if it had the same modules,
    and if the present code gives its numbers.
    """
    older: dict[str, set[str]] = defaultdict(set)
    for file in folder.path.glob("earlier/*.json"):
        with suppress(InputError):
            earlier = Manifest.read(file)
            for cell in earlier.cells:
                if cell.key in earlier.stored_as and earlier.code == code:
                    older[cell.key].add(earlier.stored_as[cell.key])
    found = {}
    for planned in study.cells:
        to_beat = folder.count(latest.get(planned.key, ""), planned.experiments)
        counts = {key: folder.count(key, planned.experiments) for key in older[planned.key]}
        for key in sorted(counts, key=counts.__getitem__, reverse=True):
            if counts[key] > to_beat and _reproduces(planned, key, folder):
                found[planned.key] = key
                break
    return found


def _reproduces(cell: PlannedCell, stored_key: str, folder: Folder) -> bool:
    """On the first experiments and the first failures, which are what a mend would change."""
    for number, block in enumerate(folder.blocks(stored_key, cell.experiments)):
        failed = block.start + np.flatnonzero(Scores(block, cell).failed.any(axis=1))[:RECHECKED]
        spans = [range(first, first + 1) for first in failed.tolist()]
        if number == 0:
            spans.append(range(block.start, min(block.start + RECHECKED, block.stop)))
        for span in spans:
            (now,), _ = run_task([cell], span)
            if not now.agrees_with(block.cut(span.start, span.stop), rtol=1e-9):
                return False
    return True
