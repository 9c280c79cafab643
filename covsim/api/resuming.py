"""Taking up a folder that earlier runs may have used: what is reused, and what starts afresh."""

import uuid
from dataclasses import replace
from pathlib import Path

from covsim.api.progress import Progress
from covsim.report.study import as_yaml
from covsim.results.disk import MANIFEST, write_atomically
from covsim.results.folder import Folder
from covsim.results.manifest import Damaged, Manifest
from covsim.streams import digest
from covsim.study.plan import Study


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
