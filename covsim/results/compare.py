"""Paired differences between methods that saw the same samples."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from covsim.contracts import Floats, Numbers
from covsim.errors import InputError, unknown
from covsim.results.inference import holm, mcnemar
from covsim.results.manifest import Manifest
from covsim.results.measures import MEASURES, Measure
from covsim.results.reducers import Average, Share
from covsim.results.rows import LABEL_COLUMNS
from covsim.results.scores import Scores
from covsim.results.store import Store
from covsim.runner.piece import Piece
from covsim.study.cell import Cell


class Difference(NamedTuple):
    """[K] a measure in one cell, less that in another; its error; and a two-sided p-value."""

    value: Floats
    mcse: Floats
    p: Floats


class Paired(NamedTuple):
    """The differences by measure, and how many experiments the two cells share."""

    differences: dict[str, Difference]
    experiments: int


class _Pairing:
    """One measure's differences, experiment by experiment. One counts where both cells have a value."""

    def __init__(self, measure: Measure) -> None:
        self.measure = measure
        self.average = Average()
        self.gained: Numbers = np.array(0)
        self.lost: Numbers = np.array(0)

    def add(self, one: Scores, baseline: Scores) -> None:
        differences = np.subtract(self.measure.values(one), self.measure.values(baseline), dtype=float)
        if self.measure.in_units:  # a difference of rounding alone would be found "significant"
            differences[np.abs(differences) <= 2 * one["rounding"]] = 0
        self.average.add(differences, one.weights)
        if self.measure.reducer is Share:
            self.gained = self.gained + (differences > 0).sum(axis=0)
            self.lost = self.lost + (differences < 0).sum(axis=0)

    def result(self) -> Difference:
        value, mcse = self.average.result()
        if self.average.is_exact:
            p = np.full(value.shape, np.nan)
        elif self.measure.reducer is Share:  # exact, since two methods may disagree only rarely
            p = mcnemar(self.gained, self.lost)
        else:
            p = np.where(value == 0, 1, 2 * special.stdtr(self.average.count - 1, -np.abs(value / mcse)))
        return Difference(value, mcse, p)


def _overlaps(store: Store, one: Cell, other: Cell, most: int | None) -> Iterator[tuple[Piece, Piece]]:
    stop = min(one.experiments, other.experiments)
    if most and not one.is_exact:
        stop = min(stop, most)
    ones = store.blocks(one.key, stop)
    others = store.blocks(other.key, stop)
    a, b = next(ones, None), next(others, None)
    while a and b:
        start, end = max(a.start, b.start), min(a.stop, b.stop)
        if start < end:
            yield a.cut(start, end), b.cut(start, end)
        if a.stop <= b.stop:
            a = next(ones, None)
        else:
            b = next(others, None)


def paired(
    store: Store,
    one: Cell,
    baseline: Cell,
    names: Sequence[str],
    most: int | None = None,
    null_value: float | None = None,
) -> Paired:
    """For those of the named measures whose inputs both cells have, over at `most` so many experiments."""
    pairings: dict[str, _Pairing] = {}
    count = 0
    with np.errstate(all="ignore"):
        for a, b in _overlaps(store, one, baseline, most):
            ours = Scores(a, one, null_value)
            theirs = Scores(b, baseline, null_value)
            for name in names:
                if MEASURES[name].inputs <= ours.names & theirs.names:
                    pairings.setdefault(name, _Pairing(MEASURES[name])).add(ours, theirs)
            count += a.shape[0]
        return Paired({name: pairing.result() for name, pairing in pairings.items()}, count)


def pairs_with(one: Cell, other: Cell) -> bool:
    """Enumerated and drawn samples are not the same experiments."""
    return one.is_exact == other.is_exact


def _matches(one: Cell, baseline: Cell) -> bool:
    """Scheme and B must match where both have them."""
    pairs = [(one.labels.scheme, baseline.labels.scheme), (one.labels.B, baseline.labels.B)]
    return pairs_with(one, baseline) and all(a is None or b is None or a == b for a, b in pairs)


def _pairs(cells: Sequence[Cell], baseline: str) -> list[tuple[Cell, Cell]]:
    methods = {cell.labels.method for cell in cells}
    if baseline not in methods:
        raise unknown("baseline method", baseline, methods)
    baselines = defaultdict(list)
    for cell in cells:
        if cell.labels.method == baseline:
            baselines[cell.labels.setting].append(cell)
    others = [cell for cell in cells if cell.labels.method != baseline]
    pairs = [(cell, base) for cell in others for base in baselines[cell.labels.setting] if _matches(cell, base)]
    if not pairs:
        raise InputError(f"No other method shares its samples with {baseline}, so there is nothing to compare.")
    return pairs


def compare(manifest: Manifest, store: Store, baseline: str, measured: Sequence[str]) -> pd.DataFrame:
    """A row for each term of each cell that can be paired with the method `baseline`, for the `measured` columns."""
    names = [name for name, one in MEASURES.items() if one.is_compared and name in measured]
    rows = []
    for cell, base in _pairs(manifest.cells, baseline):
        differences, count = paired(store, cell, base, names, null_value=manifest.null_value)
        against = {"baseline": baseline, "baseline_scheme": base.labels.scheme, "baseline_B": base.labels.B}
        for k, term in enumerate(cell.terms):
            row = {**cell.labels._asdict(), "term": term, **against, "experiments": count}
            for name, (value, mcse, p) in differences.items():
                row |= {f"{name}_difference": value[k], f"{name}_difference_mcse": mcse[k], f"{name}_p": p[k]}
            rows.append(row)
    numbers = [name + end for name in names for end in ("_difference", "_difference_mcse", "_p")]
    table = pd.DataFrame(rows, columns=[*LABEL_COLUMNS, *against, "experiments", *numbers])
    table = table.astype({"B": "Int64", "baseline_B": "Int64"})
    p = table[[f"{name}_p" for name in names]].to_numpy(float)
    table[[f"{name}_p_holm" for name in names]] = holm(p.ravel()).reshape(p.shape)
    if any(row["scenario"] is not None for row in rows):
        table["scenario"] = [row["scenario"] for row in rows]
    return table
