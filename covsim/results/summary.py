"""The summary: every measure of every cell. Memory holds one block of experiments, and what a median needs."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from covsim.bootstrap.completing import REVERSED
from covsim.bootstrap.rules import MESSAGES
from covsim.contracts import Columns, Real
from covsim.contracts.outcomes import LIMITS
from covsim.results.inference import wilson
from covsim.results.manifest import Manifest
from covsim.results.measures import BOOTSTRAP, Measure
from covsim.results.own import columns_of
from covsim.results.reducers import Average, Measured, Reducer, Share
from covsim.results.rows import measures_for, rows_of
from covsim.results.scores import Scores
from covsim.results.store import Store
from covsim.study.cell import Cell
from covsim.study.labels import Labels

LEADING = (
    *("truth", "experiments", "failed", "coverage", "coverage_mcse", "too_low", "too_high"),
    *("width", "width_mcse", "width_median", "illegal", "degenerate"),
)
# The measures of these have a column in every summary; any other, only where some cell has its inputs.
USUAL_INPUTS = frozenset(
    {*LIMITS, *BOOTSTRAP, "truth", "estimate", "se", "summary.bias", "summary.model_se", "summary.empirical_se"}
)
IS_IT_AN_ESTIMATE = ". Is the pair (estimate, se), or (statistic, p)? Then return a dict with those names"
MOST_MESSAGES = 20  # for one cell: those that differ in every experiment must not make a table as long as the study

ByColumn = dict[str, Real]  # by column; one number, or one for each term


class Summary(NamedTuple):
    """A row for each cell and term; and the failures and warnings, by cell and message."""

    table: pd.DataFrame
    incidents: pd.DataFrame
    measures: dict[str, Measure]  # the built-in ones, and the means of the methods' own numbers


def summarise(manifest: Manifest, store: Store) -> Summary:
    """Of the experiments that the store has."""
    count = sum(len(cell.terms) for cell in manifest.cells)
    measures = measures_for(manifest, store)
    usual = [one for one in measures.values() if one.inputs <= USUAL_INPUTS]
    columns = {name: np.full(count, np.nan) for name in _column_names(one.name for one in usual)}
    incidents: list[tuple[object, ...]] = []
    row = 0
    for cell in manifest.cells:
        measuring = Measuring(cell, store, measures.values())
        for name, values in measuring.numbers().items():
            if name not in columns:
                columns[name] = np.full(count, np.nan)
            columns[name][row : row + len(cell.terms)] = values
        for (kind, message), times in measuring.messages.items():
            is_habit = message == REVERSED and 2 * times > measuring.count
            text = message + IS_IT_AN_ESTIMATE if is_habit else message
            incidents.append((kind, text, times, measuring.firsts[kind, message], row, *cell.labels))
        row += len(cell.terms)

    columns |= columns_of(manifest.measured)
    order = [name for name in _column_names([*measures, *manifest.measured]) if name in columns]
    numbers = pd.DataFrame({name: columns[name] for name in order}).astype({"experiments": int})
    if np.allclose(numbers.failed, numbers.failed.round(), rtol=1e-12, atol=0):
        numbers["failed"] = numbers.failed.round().astype(int)
    before, after = rows_of(manifest)
    grouped = pd.DataFrame(incidents, columns=["kind", "message", "count", "first", "cell", *Labels._fields])
    return Summary(pd.concat([before, numbers, after], axis=1), grouped.astype({"B": "Int64"}), measures)


def _column_names(measures: Iterable[str]) -> list[str]:
    of_measures = [name + end for name in measures for end in ("", "_mcse")]
    return list(dict.fromkeys([*LEADING, *of_measures, "coverage_low", "coverage_high", "truth_mcse"]))


class Measuring:
    """One cell's passes through its experiments. A measure that reads another waits for the next pass."""

    def __init__(self, cell: Cell, store: Store, measures: Collection[Measure]) -> None:
        self.cell = cell
        self.store = store
        self.measures = measures
        self.count = store.count(cell.key, cell.experiments)
        self.found: dict[str, Measured] = {}
        self.messages: Counter[tuple[str, str]] = Counter()  # experiments, by kind and message
        self.firsts: dict[tuple[str, str], int] = {}  # the first experiment of each
        self._only_block: Scores | None = None  # kept from pass to pass, where one block holds them all

    def numbers(self) -> ByColumn:
        """Its row of the summary, or one for each of its terms."""
        cell = self.cell
        numbers: ByColumn = {"truth": np.array(cell.truth, dtype=float), "truth_mcse": np.array(cell.truth_mcse)}
        # Some of an enumeration's samples are no estimate of all of them.
        if not self.count or (cell.is_exact and self.count < cell.experiments):
            return numbers | {"experiments": 0, "failed": 0}
        with np.errstate(all="ignore"):
            failed, truth = Share(), Average()
            outcomes = self._measure(self._noting(failed, truth))
            if truth.has_blocks:
                numbers["truth"] = truth.mean
            while self._can_measure_more(outcomes):
                self._measure(self._blocks())
            numbers |= {"experiments": self.count, "failed": failed.hits * (self.count / failed.among)}
            for name, (value, mcse) in self.found.items():
                numbers |= {name: value, f"{name}_mcse": mcse}
            if "coverage" in self.found:
                share = self.found["coverage"].value
                low, high = (share, share) if cell.is_exact else wilson(share, self.count)
                numbers |= {"coverage_low": low, "coverage_high": high}
        return numbers

    def _can_measure_more(self, outcomes: set[str]) -> bool:
        available = outcomes | self._known().keys()
        return any(one.inputs <= available for one in self._waiting())

    def _known(self) -> Columns:
        return {f"summary.{name}": value for name, (value, _) in self.found.items()}

    def _waiting(self) -> list[Measure]:
        return [one for one in self.measures if one.name not in self.found]

    def _measure(self, blocks: Iterable[Scores]) -> set[str]:
        """One pass, for the measures whose inputs are there. Returns the names of those inputs."""
        reducers: dict[str, Reducer] = {}
        names: set[str] = set()
        waiting = self._waiting()
        for scores in blocks:
            names |= scores.names
            weights = scores.weights
            for one in waiting:
                if one.inputs <= scores.names:
                    if one.name not in reducers:
                        reducers[one.name] = one.reducer()
                    reducers[one.name].add(one.values(scores), weights)
        for one in (one for one in waiting if one.name in reducers):
            found = reducers[one.name].result()
            self.found[one.name] = found._replace(value=one.value(scores)) if one.value else found
        return names

    def _blocks(self) -> Iterator[Scores]:
        if self._only_block:
            blocks: Iterable[Scores] = [self._only_block]
        else:
            pieces = self.store.blocks(self.cell.key, self.cell.experiments)
            blocks = (Scores(piece, self.cell) for piece in pieces)
        for scores in blocks:
            scores.learn(self._known())
            if scores.piece.shape[0] == self.count:
                self._only_block = scores
            yield scores

    def _noting(self, failed: Share, truth: Average) -> Iterator[Scores]:
        """The blocks, while counting their failures, grouping their messages, and averaging a truth of unknown mean."""
        for scores in self._blocks():
            if self.cell.has_drawn_truth and None in self.cell.truth:
                truth.add(scores.truth)
            failed.add(scores.failed, scores.weights)
            for kind in (kind for kind in MESSAGES if kind in scores.piece):
                self._group(kind, scores)
            yield scores

    def _group(self, kind: str, scores: Scores) -> None:
        messages = scores.piece[kind]
        rows, terms = np.nonzero(messages.astype(bool))
        for row, message in dict.fromkeys(zip(rows.tolist(), messages[rows, terms], strict=True)):
            is_shown = (kind, message) in self.messages or len(self.messages) < MOST_MESSAGES
            key = (kind, message if is_shown else "(other messages)")
            self.messages[key] += 1
            self.firsts.setdefault(key, scores.piece.start + row)
