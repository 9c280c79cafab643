"""The records that pass between components."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covsim.streams import Streams

Floats = NDArray[np.float64]
Indices = NDArray[np.int32]
Columns = dict[str, NDArray[Any]]
Bounds = tuple[float, float]
Header = Callable[[list[str]], list[str]]  # from names that a table may have, by which its header is found, to all
Reasons = Mapping[str, NDArray[np.bool_]]  # why there are no limits, each with a mask that broadcasts to [E, K]

EPSILON = float(np.finfo(np.float64).eps)
ROUNDING = 8 * EPSILON  # times max|x|: differences this small are ties
UNBOUNDED = (-np.inf, np.inf)


def has_long_integers(values: NDArray[Any]) -> bool:
    """Whether any has over 15 digits, so that two of them could become one float."""
    return bool(values.size) and max(-int(values.min()), int(values.max())) >= 10**15


class Design(NamedTuple):
    """The columns, if any, that say how a sample's rows belong together."""

    group: str | None = None
    cluster: str | None = None
    strata: str | None = None


@dataclass(frozen=True)
class Samples:
    """A batch of samples: named [E, n] columns of floats or text, and each sample's random stream."""

    columns: Columns
    streams: Streams
    design: Design = field(default_factory=Design)
    booleans: frozenset[str] = frozenset()  # columns that came as true and false
    row_numbers: NDArray[np.integer] | None = None  # of a table's own rows, as its owner counts them

    @classmethod
    def of(cls, columns: Columns, streams: Streams, design: Design) -> Samples:
        """From columns of any numeric type. Whole numbers too long for a float are labels."""
        converted = dict(columns)
        for name, x in columns.items():
            if x.dtype.kind in "iu" and len(columns) > 1 and has_long_integers(x):
                converted[name] = x.astype(str)
            elif x.dtype.kind in "biuf":
                converted[name] = x.astype(float, copy=False)
        return cls(converted, streams, design, frozenset(name for name, x in columns.items() if x.dtype.kind == "b"))

    def for_user(self) -> Columns:
        """With true and false again where they were, since user code may pick rows by them."""
        masks = [name for name in self.booleans if len(self.columns) > 1 and np.isin(self.columns[name], (0, 1)).all()]
        return self.columns | {name: self.columns[name] == 1 for name in masks}

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __getitem__(self, experiments: slice | NDArray[Any]) -> Samples:
        columns = {name: column[experiments] for name, column in self.columns.items()}
        return replace(self, columns=columns, streams=self.streams[experiments])

    @property
    def n(self) -> int:
        return next(iter(self.columns.values())).shape[-1]

    def named_rows(self, flags: NDArray[np.bool_]) -> str:
        """The flagged rows for a message, as in "rows 3, 17"; empty if there are none."""
        places = np.flatnonzero(flags).tolist()
        numbers = [str(place if self.row_numbers is None else self.row_numbers[place]) for place in places[:10]]
        if len(places) < 2:
            return f"row {numbers[0]}" if places else ""
        more = f" and {len(places) - 10:,} more" if len(places) > 10 else ""
        return f"rows {', '.join(numbers)}{more}"

    @property
    def measured(self) -> list[str]:
        """The numeric columns that are data rather than labels."""
        labels = (self.design.group, self.design.cluster, self.design.strata)
        numeric = [name for name, column in self.columns.items() if column.dtype.kind == "f"]
        return [name for name in numeric if name not in labels] or numeric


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
        self.size: Any = samples.n  # rows in each resample: a number, or [E, B] where they differ

    def weights(self) -> Floats:
        """[E, B, n] how much each row counts in each resample."""
        raise NotImplementedError

    def means(self, features: Floats) -> Floats:
        """[F, E, B] each resample's means of `features[E, n, F]`."""
        return np.moveaxis(self.weights() @ features, -1, 0) / self.size

    @abstractmethod
    def batches(self) -> Iterator[tuple[NDArray[np.intp], Samples]]:
        """The resamples as samples of equal size, with their places in the flattened [E, B]."""


@dataclass
class Incidents:
    """What went wrong in a batch, by experiment: the first failure and the first warning of each."""

    failures: dict[int, str] = field(default_factory=dict)
    warnings: dict[int, str] = field(default_factory=dict)
    unfinished: dict[int, str] = field(default_factory=dict)  # why a statistic's resamples were cut short
    traceback: str = ""


@dataclass
class Limits:
    """[L, E, K] limits. Where `reasons` has a true [.., E, K] mask, the experiment fails for that reason."""

    low: Floats
    high: Floats
    reasons: Reasons = field(default_factory=dict)
    incidents: list[Incidents] = field(default_factory=list)  # from user code, for each level
    outermost: Floats | None = None  # [L, E, K] the smallest tail area that was read off the replicates


@dataclass(frozen=True)
class Truth:
    """What a statistic's intervals should cover, term by term."""

    values: Floats
    mcse: Floats | float = 0.0
    note: str = ""
    of_samples: Callable[[Samples], Floats] | None = None  # [E, K] where it is drawn anew; `values` is then its mean
