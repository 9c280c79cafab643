"""Samples, and their resamples."""

import json
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from covsim.contracts.arrays import Columns, Floats, Levels, Mask, Numbers, has_long_integers, is_ragged
from covsim.streams import Streams

MOST_NAMED_ROWS = 10
TRUTH = "(truth) "  # before a term, it names an [E, 1] column that is no data, but that term's truth
LEVELS = "(levels)"  # likewise, one that holds `Samples.levels` as JSON


class Design(NamedTuple):
    """The columns, if any, that say how a sample's rows belong together."""

    group: str | None = None
    cluster: str | None = None
    strata: str | None = None


class DrawnTruth(NamedTuple):
    """The truth of those terms that each experiment draws anew, such as a mixed model's effects."""

    terms: tuple[str, ...]
    values: Floats  # [E, terms]

    def of(self, terms: Sequence[str]) -> Floats:
        """[E, K] for a statistic's terms; NaN for one that is not drawn."""
        places = {term: place for place, term in enumerate(self.terms)}
        padded = np.column_stack([self.values, np.full(len(self.values), np.nan)])
        return padded[:, [places.get(term, -1) for term in terms]]


@dataclass(frozen=True)
class Samples:
    """A batch of samples: named [E, n] columns of floats or text, and each sample's random stream.

    Where samples or columns differ in length, the columns are `ragged`. A statistic only ever gets them `by_size`.
    """

    columns: Columns
    streams: Streams
    design: Design = field(default_factory=Design)
    booleans: frozenset[str] = frozenset()  # columns that came as true and false
    row_numbers: Numbers | None = None  # of a table's own rows, as its owner counts them
    truth: DrawnTruth | None = None
    levels: Levels = field(default_factory=dict)  # of its first sample; a component keeps the example's

    @classmethod
    def of(cls, columns: Columns, streams: Streams, design: Design, truth: DrawnTruth | None = None) -> Samples:
        """From columns of any numeric type. Whole numbers too long for a float are labels."""
        levels = json.loads(columns[LEVELS][0, 0]) if LEVELS in columns else {}
        columns = {name: x for name, x in columns.items() if name != LEVELS}
        if drawn := [name for name in columns if name.startswith(TRUTH)]:
            terms = tuple(name.removeprefix(TRUTH) for name in drawn)
            truth = DrawnTruth(terms, np.hstack([columns[name] for name in drawn]))
            columns = {name: x for name, x in columns.items() if name not in drawn}
        if all(map(is_ragged, columns.values())) and len({len(x) for xs in columns.values() for x in xs}) == 1:
            columns = {name: np.array(xs.tolist()) for name, xs in columns.items()}
        converted = dict(columns)
        for name, x in columns.items():
            if x.dtype.kind in "iu" and len(columns) > 1 and has_long_integers(x):
                converted[name] = x.astype(str)
            elif x.dtype.kind in "biuf":
                converted[name] = x.astype(float, copy=False)
        booleans = frozenset(name for name, x in columns.items() if x.dtype.kind == "b")
        return cls(converted, streams, design, booleans, truth=truth, levels=levels)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __getitem__(self, experiments: slice | Mask | Numbers) -> Samples:
        columns = {name: column[experiments] for name, column in self.columns.items()}
        truth = self.truth._replace(values=self.truth.values[experiments]) if self.truth else None
        return replace(self, columns=columns, streams=self.streams[experiments], truth=truth)

    @property
    def n(self) -> int:
        """The rows in each sample."""
        return next(iter(self.columns.values())).shape[-1]

    @property
    def is_ragged(self) -> bool:
        """Whether its samples, or their columns, differ in length."""
        return is_ragged(next(iter(self.columns.values())))

    def by_size(self) -> list[tuple[Numbers, Samples]]:
        """In batches whose samples have equal sizes, each with their places in this one."""
        if not self.is_ragged:
            return [(np.arange(len(self)), self)]
        places = defaultdict(list)
        for place, arrays in enumerate(zip(*self.columns.values(), strict=True)):
            places[tuple(map(len, arrays))].append(place)
        parts = [(np.array(same), self[np.array(same)]) for same in places.values()]
        return [(same, Samples.of(part.columns, part.streams, part.design, part.truth)) for same, part in parts]

    @property
    def measured(self) -> list[str]:
        """The numeric columns that are data rather than labels."""
        numeric = [name for name, column in self.columns.items() if column.dtype.kind == "f"]
        return [name for name in numeric if name not in self.design] or numeric

    def resampled(self, columns: Columns, streams: Streams) -> Samples:
        """Another batch with the same design, such as these samples' resamples."""
        return replace(self, columns=columns, streams=streams, truth=None)

    def copied(self) -> Samples:
        """For code that may write to them."""
        return replace(self, columns={name: column.copy() for name, column in self.columns.items()})

    def for_user(self) -> Columns:
        """With true and false again where they were, since user code may pick rows by them."""
        columns = dict(self.columns)
        if len(columns) > 1:
            for name in self.booleans:
                if np.isin(columns[name], (0, 1)).all():
                    columns[name] = columns[name] == 1
        return columns

    def named_rows(self, flags: Mask) -> str:
        """The flagged rows for a message, as in "rows 3, 17"; empty if there are none."""
        places = np.flatnonzero(flags)
        if not len(places):
            return ""
        numbers = places if self.row_numbers is None else self.row_numbers[places]
        shown = ", ".join(map(str, numbers[:MOST_NAMED_ROWS]))
        if len(places) > MOST_NAMED_ROWS:
            shown += f" and {len(places) - MOST_NAMED_ROWS:,} more"
        return f"row {shown}" if len(places) == 1 else f"rows {shown}"


class Tile(NamedTuple):
    """A piece of a batch's bootstrap that is small enough to hold: some experiments, some resamples."""

    experiments: slice
    span: range


class Resamples(ABC):
    """The resamples of one tile. `covsim.resamples` has the forms that schemes return."""

    truths: Floats | None = None  # [E, K, B] what each was drawn from, where that is not the sample's estimate

    def __init__(self, samples: Samples, tile: Tile) -> None:
        self.samples = samples[tile.experiments]
        self.tile = tile
        self.shape = (len(self.samples), len(tile.span))
        self.size: int | Numbers = samples.n  # rows in each resample; [E, B] where they differ

    def weights(self) -> Floats:
        """[E, B, n] how much each row counts in each resample."""
        raise NotImplementedError

    def means(self, features: Floats) -> Floats:
        """[F, E, B] each resample's means of `features[E, n, F]`."""
        return np.moveaxis(self.weights() @ features, -1, 0) / self.size

    @abstractmethod
    def batches(self) -> Iterator[tuple[Numbers, Samples]]:
        """The resamples as samples of equal size, with their places in the flattened [E, B]."""
