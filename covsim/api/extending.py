"""Telling whether a study goes on from a stored one, or is another job."""

from pathlib import Path

from covsim.results.manifest import Manifest
from covsim.runner.stopping import first_look
from covsim.streams import digest
from covsim.study import privacy
from covsim.study.catalogue import GROUPS
from covsim.study.cell import Cell


def _wording(manifest: Manifest, cell: Cell, folder: Path) -> str:
    """What the study said of this cell. Unlike its key, that outlasts an edit to the user's code, or an upgrade."""
    entries = privacy.portable([manifest.entry(cell, group) for group in GROUPS], folder)
    # The same words may have stood for other values of the environment, which only the key can tell.
    reads_environment = privacy.FROM_ENVIRONMENT in str(entries).replace(privacy.HOME, "")
    truth = privacy.portable(manifest.config.get("truth"), folder, "truth")
    labels = cell.labels._replace(scenario=None, null_value=None)
    keys = [manifest.config.get(name) for name in ("seed", "estimand")]
    return digest(labels, entries, cell.key if reads_environment else "", keys, truth, cell.terms, cell.is_exact)


def _may_stop_earlier(new: Manifest, old: Manifest) -> bool:
    before, now = old.config.get("precision"), new.config.get("precision")
    if not now:
        return False
    return now > before if before else any(cell.experiments > first_look(now) for cell in old.cells)


def extends(new: Manifest, old: Manifest, folder: Path) -> bool:
    """Whether `new` has every cell of `old`, which is stored in `folder`, with at least as many experiments."""
    if _may_stop_earlier(new, old):
        return False
    null_values = [{cell.labels.null_value for cell in one.cells} for one in (old, new)]
    if not null_values[0] <= {None, *null_values[1]}:
        return False
    by_key = {(cell.key, *cell.truth): cell for cell in sorted(new.cells, key=lambda cell: cell.experiments)}
    by_wording: dict[str, Cell] = {}
    for cell in old.cells:
        same = by_key.get((cell.key, *cell.truth))
        if same is None:
            by_wording = by_wording or {_wording(new, one, folder): one for one in new.cells}
            same = by_wording.get(_wording(old, cell, folder))
        if same is None or same.experiments < cell.experiments:
            return False
    return True
