"""A piece's outcomes set against the truth: what measures are made from."""

from functools import cached_property

import numpy as np

from covsim.contracts import ROUNDING, Column, Columns, Floats, Mask, Real
from covsim.errors import InputError
from covsim.runner.piece import Piece
from covsim.study.cell import Cell
from covsim.study.labels import AT_TRUTH

DECISION = "test.decision"  # as a measure's input: a p-value, or limits and a null value


class Scores:
    """[E, K] what each experiment did. `scores["p"]` is an outcome, or a number that holds for the whole cell.

    A limit that equals a value up to rounding holds it.
    """

    def __init__(self, piece: Piece, cell: Cell) -> None:
        self.piece = piece
        self.cell = cell
        self.names = set(piece.outcomes) - {"truth"}  # all that it has
        self._of_cell: Columns = {}
        null_value = cell.labels.null_value
        if cell.has_truth:
            self.learn({"truth": self.truth})
        if null_value is not None and (null_value != AT_TRUTH or cell.has_truth):
            self.learn({"null_value": self.truth if null_value == AT_TRUTH else np.array(null_value)})
        if "p" in self.names or {"low", "null_value"} <= self.names:
            self.names.add(DECISION)

    def __getitem__(self, name: str) -> Column:
        return self._of_cell[name] if name in self._of_cell else self.piece[name]

    def learn(self, of_cell: Columns) -> None:
        """Take numbers that hold for the whole cell, such as its other measures."""
        self._of_cell |= of_cell
        self.names.update(of_cell)

    @cached_property
    def truth(self) -> Floats:
        """[1, K]; or [E, K], where each experiment has its own. NaN if it is not known."""
        usual = np.array([self.cell.truth], dtype=float)
        if not self.cell.has_drawn_truth:
            return usual
        return np.where(np.isnan(self.piece["truth"]), usual, self.piece["truth"])

    @property
    def weights(self) -> Floats | None:
        """[E, 1] each sample's chance, where they are enumerated."""
        weights = self.cell.weights
        return None if weights is None else weights[self.piece.start : self.piece.stop, None]

    @cached_property
    def failed(self) -> Mask:
        """Whether the method gave nothing."""
        return np.isnan(self.piece["low"]) if "low" in self.piece else self.piece.messages("failure").astype(bool)

    def require_limits(self, command: str) -> None:
        """Refuse a method that gives no interval, for a command that judges intervals."""
        if "low" not in self.piece:
            raise InputError(f"{command} is for intervals, and this method gives none.")

    def misses(self, value: Real) -> tuple[Mask, Mask]:
        """Whether the interval lies wholly under the value; and wholly over it."""
        size = np.abs(value)
        slack = np.maximum(self.piece["rounding"], ROUNDING * np.where(np.isfinite(size), size, 0))
        return self.piece.numbers("high") < value - slack, self.piece.numbers("low") > value + slack

    def holds(self, value: Real) -> Mask:
        """Whether there is an interval, and the value lies in it."""
        under, over = self.misses(value)
        return ~(self.failed | under | over)

    @cached_property
    def _misses_of_truth(self) -> tuple[Mask, Mask]:
        return self.misses(self.truth)

    @property
    def too_low(self) -> Mask:
        """Whether the interval lies wholly under the truth."""
        return self._misses_of_truth[0]

    @property
    def too_high(self) -> Mask:
        """Whether it lies wholly over the truth."""
        return self._misses_of_truth[1]

    @cached_property
    def covered(self) -> Mask:
        """Whether it holds the truth."""
        return ~(np.isnan(self.piece.numbers("low")) | np.isnan(self.truth) | self.too_low | self.too_high)

    @cached_property
    def rejected(self) -> Mask:
        """Whether p is at most 1 - level; or, without one, whether the interval excludes the null value."""
        if "p" in self.piece:
            return self.piece["p"] <= (1 - self.cell.labels.level) * (1 + 1e-12)  # 1 - 0.9 is just under 0.1
        under, over = self.misses(self["null_value"])
        return under | over

    @cached_property
    def width(self) -> Floats:
        """NaN where the experiment failed. For one side, the limit's distance from the estimate."""
        low, high = self.piece.numbers("low"), self.piece.numbers("high")
        if self.cell.labels.side != "two":
            return np.abs((low if self.cell.labels.side == "lower" else high) - self.estimate)
        return np.where(low >= high, 0, high - low)

    @cached_property
    def estimate(self) -> Floats:
        """NaN where there is no finite one."""
        estimate = self.piece["estimate"]
        return np.where(np.isfinite(estimate), estimate, np.nan)

    @cached_property
    def error(self) -> Floats:
        """The estimate less the truth."""
        return self.estimate - self.truth
