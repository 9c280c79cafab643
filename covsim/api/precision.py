"""`precision=`: running each population and n in rounds, until its coverages and rejections are precise enough."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from covsim.contracts import Floats
from covsim.results.manifest import Manifest
from covsim.results.measures import MEASURES
from covsim.results.scores import Scores
from covsim.results.store import Store
from covsim.runner.runner import Runner
from covsim.runner.stopping import first_look, next_look
from covsim.study.cell import Cell, PlannedCell
from covsim.study.sources import Source

_COUNTED = (MEASURES["coverage"], MEASURES["rejection"])


def run_to(precision: float, runner: Runner, manifest: Manifest, store: Store) -> Manifest:
    """Returns the manifest with the experiments that each cell got.

    It looks at counts that depend on the results alone, so that workers and interruptions cannot move them.
    """
    counts = {cell: cell.experiments for cell in runner.study.cells}
    runner.ensure({cell: count for cell, count in counts.items() if cell.is_exact})
    by_source: dict[Source, list[PlannedCell]] = defaultdict(list)
    for cell in (cell for cell in counts if not cell.is_exact):
        by_source[cell.source].append(cell)
    looks = dict.fromkeys(by_source, first_look(precision))
    while looks:
        runner.ensure(
            {cell: min(look, cell.experiments) for source, look in looks.items() for cell in by_source[source]}
        )
        for source, look in list(looks.items()):
            going = [cell for cell in by_source[source] if cell.experiments > look]
            hits = [_hits(store, cell, look) for cell in going]
            if not all(map(len, hits)):  # nothing says when an estimator alone has had enough
                looks[source] = max(cell.experiments for cell in going)
            else:
                looks[source] = next_look(np.concatenate(hits), look, precision) if hits else look
            if looks[source] == look:
                del looks[source]
                counts |= dict.fromkeys(going, look)

    cells = [replace(cell, experiments=count) for cell, count in counts.items()]
    notes = list(manifest.notes)
    if capped := sum(_is_short(store, cell, precision) for cell in cells if not cell.is_exact):
        notes.append(
            f"precision={precision:g} was not reached in {capped:,} cell(s): raise `experiments`, which caps it."
        )
    if any(not len(_hits(store, cell, 1)) for cell in cells):
        notes.append("precision is for coverage and rejection. Where a method has neither, all `experiments` were run.")
    return replace(manifest, cells=cells, notes=notes)


def _hits(store: Store, cell: Cell, count: int) -> Floats:
    """For each term, how many of its first experiments covered, and how many rejected; as far as it has those."""
    blocks = (Scores(piece, cell) for piece in store.blocks(cell.key, count))
    return np.sum(
        [[one.values(scores).sum(axis=0) for one in _COUNTED if one.inputs <= scores.names] for scores in blocks],
        axis=0,
    ).ravel()


def _is_short(store: Store, cell: Cell, precision: float) -> bool:
    share = _hits(store, cell, cell.experiments) / cell.experiments
    return bool(np.max(share * (1 - share), initial=0) > cell.experiments * precision**2)
