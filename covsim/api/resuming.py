"""Taking up a folder that earlier runs may have used: what is reused, and what starts afresh."""

import uuid
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from covsim.api.extending import extends
from covsim.errors import InputError
from covsim.report.study import as_yaml, relative
from covsim.results.disk import MANIFEST, keep_earlier, own_folder, write_atomically
from covsim.results.folder import Folder
from covsim.results.manifest import Damaged, Manifest
from covsim.runner.evaluation import run_task
from covsim.runner.progress import Progress
from covsim.study import importing, privacy
from covsim.study.study import Source, Study

RECHECKED = 20  # experiments of an older run that the present code must reproduce, and as many of its failures


def default_folder(study: Study) -> Path:
    """The folder under `outputs/` that this study goes on from, or else a new one."""
    name = "".join(c if c.isalnum() or c in "-_ " else "_" for c in study.settings.name)[:100].strip() or "study"
    manifest = Manifest.of(study)

    def is_extended(folder: Path) -> bool:
        try:
            return extends(manifest, Manifest.read(folder / MANIFEST), folder)
        except Damaged:  # it describes nothing that could be lost, and its experiments may serve
            return (folder / "experiments").is_dir()

    return own_folder(Path("outputs", name).absolute(), is_extended)


def open_folder(path: Path, study: Study, manifest: Manifest, progress: Progress) -> Folder:
    before = None
    try:
        before = Manifest.read(path / MANIFEST) if (path / MANIFEST).exists() else None
    except Damaged:
        progress.say(f"{path / MANIFEST} is damaged, and is written anew; cells with your own code start afresh.")
    folder = Folder(path)
    for problem in folder.problems:
        progress.say(f"{problem}; its experiments are computed again.")
    folder.tidy()
    folder.is_eager = study.has_user_code
    is_another_job = before is not None and not extends(manifest, before, path)
    manifest.editions = dict(before.editions) if before else {}
    manifest.code = importing.code_fingerprint() if study.has_user_code else ""
    if before:
        _keep_versions(before, manifest, folder)
    if study.settings.resume:
        _take_furthest_editions(study, manifest, folder)
    if _choose_editions(study, manifest):
        progress.say(
            "Cells with your own code start afresh, as the code may have changed. "
            "To go on from what is stored instead, stop this run and add resume=true."
        )
    has_same_keys = before is not None and {s.key for s in before.series} == {s.key for s in manifest.series}
    if before and has_same_keys:
        manifest.portraits = before.portraits
    if before and (is_another_job or not has_same_keys):
        earlier = keep_earlier(path, before)
        if is_another_job:
            progress.say(f"{relative(path)} held another study, which stays readable as {relative(earlier)}.")
    write_atomically(path / MANIFEST, manifest.to_json(path))
    write_atomically(path / "config.yaml", as_yaml(privacy.portable(manifest.config, path)), durable=False)
    return folder


def _keep_versions(before: Manifest, manifest: Manifest, folder: Folder) -> None:
    manifest.earlier_versions = list(before.earlier_versions)
    if before.versions != manifest.versions:
        recorded = {name for earlier in before.earlier_versions for name in earlier["files"]}
        manifest.earlier_versions.append({"versions": before.versions, "files": sorted(folder.files.keys() - recorded)})


def _take_furthest_editions(study: Study, manifest: Manifest, folder: Folder) -> None:
    """A run that was begun afresh by mistake must not cost the work of the one before it.

    `resume` vouches only for the latest run. An older one is taken up if it had the same modules, and if the
    present code gives its numbers.
    """
    candidates: dict[str, set[str]] = {}
    for file in folder.path.glob("earlier/*.json"):
        with suppress(InputError):
            earlier = Manifest.read(file)
            own_keys = {series.key for series in earlier.series}
            for base, key in earlier.editions.items():
                if key in own_keys and earlier.code == manifest.code:
                    candidates.setdefault(base, set()).add(key)
    sources = study.sources_by_key()
    for series in (series for series in study.series if series.key in candidates):
        latest = manifest.editions.get(series.key, "")
        counts = {key: folder.count(key, series.experiments) for key in {latest, *candidates[series.key]}}
        for key in sorted(counts, key=counts.__getitem__, reverse=True):
            if counts[key] <= counts[latest]:
                break
            if _reproduces(sources[series.key], series.key, key, folder, series.experiments):
                manifest.editions[series.key] = key
                break


def _reproduces(source: Source, job: str, stored_key: str, folder: Folder, experiments: int) -> bool:
    """On the first experiments and the first failures, which are what a mend would change."""
    for number, block in enumerate(folder.blocks(stored_key, experiments)):
        failed = block.start + np.flatnonzero(np.isnan(block.low).any(axis=1))[:RECHECKED]
        spans = [range(first, first + 1) for first in failed.tolist()]
        if number == 0:
            spans.append(range(block.start, min(block.start + RECHECKED, block.stop)))
        for span in spans:
            (now,), then = run_task(source, [job], span)[0], block.cut(span.start, span.stop)
            if not np.allclose([now.low, now.high], [then.low, then.high], rtol=1e-9, atol=0, equal_nan=True):
                return False
    return True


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
