"""`precision=`: running each population and n in rounds, until its coverages are precise enough."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from covsim.contracts import Floats
from covsim.results.manifest import Manifest
from covsim.results.scores import Scores
from covsim.results.store import Store
from covsim.runner.runner import Runner
from covsim.runner.stopping import first_look, next_look
from covsim.study.cell import Cell, PlannedCell
from covsim.study.sources import Source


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
            hits = [_covered(store, cell, look) for cell in going]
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
    return replace(manifest, cells=cells, notes=notes)


def _covered(store: Store, cell: Cell, count: int) -> Floats:
    """[K] how many of its first experiments did."""
    return np.sum([Scores(piece, cell).covered.sum(axis=0) for piece in store.blocks(cell.key, count)], axis=0)


def _is_short(store: Store, cell: Cell, precision: float) -> bool:
    share = _covered(store, cell, cell.experiments) / cell.experiments
    return bool(np.max(share * (1 - share)) > cell.experiments * precision**2)
