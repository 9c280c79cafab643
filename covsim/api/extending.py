"""Telling whether a study goes on from a stored one, or is another job."""

from pathlib import Path

from covsim.results.manifest import Manifest
from covsim.runner.stopping import first_look
from covsim.streams import digest
from covsim.study import privacy
from covsim.study.catalogue import GROUPS
from covsim.study.study import Series


def _wording(manifest: Manifest, series: Series, folder: Path) -> str:
    """What the study said of this series. Unlike its key, that outlasts an edit to the user's code, or an upgrade."""
    labels = {name: value for name, value in series.labels.items() if name != "scenario"}
    entries = privacy.portable([manifest.entry(series, group) for group in GROUPS], folder)
    from_environment = series.key if privacy.FROM_ENVIRONMENT in str(entries).replace(privacy.HOME, "") else ""
    base_key = next((base for base, key in manifest.editions.items() if key == from_environment), from_environment)
    truth = privacy.portable(manifest.config.get("truth"), folder, "truth")
    return digest(labels, entries, base_key, manifest.config.get("seed"), truth, series.chances is None)


def extends(new: Manifest, old: Manifest, folder: Path) -> bool:
    """Whether `new` has every cell of `old`, which is stored in `folder`, with at least as many experiments."""
    before, now = old.config.get("precision"), new.config.get("precision")
    if now and (now > before if before else any(series.experiments > first_look(now) for series in old.series)):
        return False
    if old.config.get("null_value") not in (None, new.config.get("null_value")):
        return False
    base_keys = {key: base for base, key in old.editions.items()}
    by_key = {(series.key, *series.truth): series for series in sorted(new.series, key=lambda one: one.experiments)}
    by_wording: dict[str, Series] = {}
    for series in old.series:
        same = by_key.get((base_keys.get(series.key, series.key), *series.truth))
        if same is None:
            by_wording = by_wording or {_wording(new, one, folder): one for one in new.series}
            same = by_wording.get(_wording(old, series, folder))
        if same is None or same.experiments < series.experiments:
            return False
    return True
