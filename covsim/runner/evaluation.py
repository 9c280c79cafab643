"""Running a range of experiments of one population and n."""

import sys
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from covsim import kernels
from covsim.bootstrap.evidence import LazyEvidence
from covsim.bootstrap.loop import Sharing, compatible_batches, in_turn
from covsim.bootstrap.rules import background, judge
from covsim.contracts import Columns, Fit, Floats, Samples
from covsim.runner.piece import Piece
from covsim.statistics.smooth import share_passes
from covsim.statistics.unstated import Unstated
from covsim.study.cell import PlannedCell
from covsim.study.sources import LEAST_ROWS, suits_a_statistic
from covsim.usercode import watch

Cells = Sequence[PlannedCell]

CHUNK = 2**18  # replicates, or values of samples, held at once


@cache
def keep_freed_memory() -> None:
    """Fetching fresh pages for every chunk would cost a third of the time.

    glibc keeps freed blocks of up to the largest size that it has yet been given back, so give it one of nearly
    its cap of 32 MB. No setting changes, and no page is touched.
    """
    np.empty(2**25 - 2**16, dtype=np.uint8)


class Cost(NamedTuple):
    """What a task took."""

    seconds: float
    is_cold: bool  # it imported or compiled something, so it says little about the next task


class Evaluated(NamedTuple):
    """A cell's outcomes on a batch of samples, with what lies behind them."""

    cell: PlannedCell
    piece: Piece
    evidence: LazyEvidence
    outermost: Floats | None  # [E, K] the smallest tail area that was read off the replicates
    traceback: str  # of the first exception in user code


def run_task(cells: Cells, experiments: range) -> tuple[list[Piece], Cost]:
    """A piece for each of the cells, which share a source and differ in key; and what it all took."""
    started = time.perf_counter()
    loaded = (len(sys.modules), kernels.loaded())
    source = cells[0].source
    rows = max(cells[0].rows, 1)
    block = source.population.block(source.n)
    widest = max(max(cell.labels.B or 1, rows) * len(cell.statistic.terms) for cell in cells)
    evaluated_at_once = max(1, CHUNK // widest)
    drawn_at_once = max(1, max(evaluated_at_once, 2**16 // rows) // block) * block
    parts: dict[str, list[Piece]] = {cell.key: [] for cell in cells}
    for first in range(experiments.start - experiments.start % block, experiments.stop, drawn_at_once):
        drawn = range(max(first, experiments.start), min(first + drawn_at_once, experiments.stop))
        samples = source.samples(drawn)
        for at in range(0, len(drawn), evaluated_at_once):
            for piece in pieces_of(cells, samples[at : at + evaluated_at_once], drawn.start + at):
                parts[piece.key].append(piece)
    cost = Cost(time.perf_counter() - started, is_cold=loaded != (len(sys.modules), kernels.loaded()))
    return [Piece.join(pieces) for pieces in parts.values()], cost


def pieces_of(cells: Cells, samples: Samples, start: int) -> list[Piece]:
    """For samples of any sizes. A statistic takes them size by size; other methods take them as they come."""
    sized = [cell for cell in cells if not isinstance(cell.statistic, Unstated)]
    if not sized or suits_a_statistic(samples):
        return [done.piece for done in evaluate(cells, samples, start)]
    pieces = [done.piece for done in evaluate([cell for cell in cells if cell not in sized], samples, start)]
    parts: dict[str, list[Piece]] = {cell.key: [] for cell in sized}
    batches = samples.by_size()
    for _, same in batches:
        able = [for_samples(cell, same) for cell in sized]
        found = [too_small(cell, same, start) for cell, its in zip(sized, able, strict=True) if its is None]
        found += [done.piece for done in evaluate([cell for cell in able if cell], same, start)]
        for piece in found:
            parts[piece.key].append(piece)
    back = np.argsort(np.concatenate([places for places, _ in batches]))
    return pieces + [Piece.join(some).picked(back) for some in parts.values()]


def for_samples(cell: PlannedCell, samples: Samples) -> PlannedCell | None:
    """The cell as it can be run on samples of one size: without its statistic if they are too small for one."""
    if suits_a_statistic(samples):
        return cell
    return None if cell.method.uses_statistic else replace(cell, statistic=Unstated(named=cell.statistic.terms))


def too_small(cell: PlannedCell, samples: Samples, start: int) -> Piece:
    """Failures, for samples that no statistic can be given."""
    shape = (len(samples), len(cell.terms))
    reason = "the columns differ in length" if samples.is_ragged else f"the sample has fewer than {LEAST_ROWS} rows"
    arrays = {
        "estimate": np.full(shape, np.nan),
        "rounding": np.zeros(shape),
        "failure": np.full(shape, reason, object),
    }
    return Piece(cell.key, start, arrays | _drawn_truth(cell, samples))


def _drawn_truth(cell: PlannedCell, samples: Samples) -> Columns:
    drawn = samples.truth
    return {"truth": drawn.of(cell.drawn_as)} if drawn and not set(drawn.terms).isdisjoint(cell.drawn_as) else {}


def evaluate(cells: Cells, samples: Samples, start: int = 0, sharing: Sharing = in_turn) -> list[Evaluated]:
    """Each cell on the same samples, sharing the fit, the replicates and their order wherever they can.

    `start` is the number of the first sample's experiment.
    """
    keep_freed_memory()
    done: list[Evaluated] = []
    with np.errstate(all="ignore"):
        by_statistic = _grouped(cells, lambda cell: id(cell.statistic))
        fits = _smooth_fits(by_statistic, samples)
        for same in by_statistic:
            with watch.working_on(same[0].key):
                whole = fits.get(id(same[0].statistic)) or same[0].statistic.bind(samples)
                done += _for_statistic(same, whole, start, sharing)
    return done


def _grouped(cells: Cells, key: Callable[[PlannedCell], Hashable]) -> list[Cells]:
    groups: dict[Hashable, list[PlannedCell]] = {}
    for cell in cells:
        groups.setdefault(key(cell), []).append(cell)
    return list(groups.values())


def _smooth_fits(by_statistic: list[Cells], samples: Samples) -> dict[int, Fit]:
    """By the id of their statistics. Those that are asked for the same resamples share one pass over them."""
    alike: dict[Hashable, dict[int, Fit]] = {}
    for cells in by_statistic:
        statistic = cells[0].statistic
        asked = frozenset((cell.labels.scheme, cell.labels.B) for cell in cells if cell.method.uses_replicates)
        if statistic.is_smooth and asked and not statistic.is_user_code:
            alike.setdefault(asked, {})[id(statistic)] = statistic.bind(samples)
    for fits in alike.values():
        share_passes(list(fits.values()))
    return {key: fit for fits in alike.values() for key, fit in fits.items()}


def _for_statistic(cells: Cells, whole: Fit, start: int, sharing: Sharing) -> Iterator[Evaluated]:
    statistic, samples = cells[0].statistic, whole.samples
    by_scheme = _grouped(cells, lambda cell: id(cell.scheme))
    # Cells without a scheme go first, so that no warning from a resample is laid at their door.
    for same in sorted(by_scheme, key=lambda same: same[0].scheme is not None):
        parts = compatible_batches(same[0].scheme, samples)
        for part in parts:
            fit = whole if len(parts) == 1 else statistic.bind(samples[part])
            yield from _for_scheme(same, fit, start + part.start, sharing)


def _for_scheme(cells: Cells, fit: Fit, start: int, sharing: Sharing) -> Iterator[Evaluated]:
    largest_first = sorted(cells, key=lambda cell: -(cell.labels.B or 0))
    widest = LazyEvidence(fit, cells[0].scheme, largest_first[0].labels.B, cells[0].true_se, sharing)
    for same_B in _grouped(largest_first, lambda cell: cell.labels.B or 0):
        evidence = widest.of_first(same_B[0].labels.B)
        for same_method in _grouped(same_B, _what_is_asked):
            yield from _for_method(same_method, evidence, start)


def _what_is_asked(cell: PlannedCell) -> Hashable:
    """Of which method, apart from the level."""
    null_value = cell.labels.null_value if cell.method.uses_null_value else None
    return id(cell.method), cell.labels.side, null_value


def _for_method(cells: Cells, evidence: LazyEvidence, start: int) -> Iterator[Evaluated]:
    """The cells differ in their level alone."""
    first = cells[0]
    with watch.working_on(first.key):
        outcomes = judge(first.method, evidence, first.question(evidence.samples, [one.labels.level for one in cells]))
    terms = slice(None) if len(first.places) == evidence.estimate.shape[1] else list(first.places)
    beside = {name: values[:, terms] for name, values in background(first.method, evidence).items()}
    beside |= _drawn_truth(first, evidence.samples)
    for at, cell in enumerate(cells):
        arrays = beside | {name: values[at][:, terms] for name, values in outcomes.arrays.items()}
        outermost = None if outcomes.outermost is None else outcomes.outermost[at][:, terms]
        yield Evaluated(cell, Piece(cell.key, start, arrays), evidence, outermost, outcomes.traceback)
