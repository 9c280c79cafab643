"""What a baseline keeps of a cell's single experiments, so that a run on the same samples can be paired with it."""

import base64
import zlib
from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covsim.contracts import Floats

Draws = Literal["none", "own", "fixed"]  # the code's own random numbers: none, new for each sample, or from one seed
Marks = NDArray[np.uint8]  # for each experiment, a bit for each of the EVENTS
EVENTS = ("too_low", "too_high", "failed", "rejected")
MOST_MARKED = 10_000
BLOCKS = 32  # enough for a rank test to reach the level that thousands of cells need
FARTHEST = 20.0  # on the scale of `Blocks`; it stands for an infinity, and half of it for a NaN


class Blocks(NamedTuple):
    """An outcome's mean in each of the blocks into which experiments are dealt, as asinh((x - centre) / scale)."""

    centre: float
    scale: float
    means: Floats

    def of(self, values: Floats) -> Blocks:
        """For those values, on the same scale."""
        with np.errstate(all="ignore"):
            scaled = np.clip(np.arcsinh((values - self.centre) / self.scale), -FARTHEST, FARTHEST)
        block = np.arange(len(values)) % BLOCKS
        sums = np.bincount(block, np.nan_to_num(scaled, nan=FARTHEST / 2), BLOCKS)
        return self._replace(means=sums / np.maximum(np.bincount(block, minlength=BLOCKS), 1))

    def as_text(self) -> str:
        """Which `read_blocks` reads."""
        return f"{self.centre!r} {self.scale!r} {base64.b64encode(self.means.astype('<f4').tobytes()).decode()}"


def blocks_of(values: Floats) -> Blocks:
    """About their median, in units of their usual distance from it."""
    finite = values[np.isfinite(values)]
    centre = float(np.median(finite)) if len(finite) else 0.0
    distances = np.abs(finite - centre)
    distances = distances[distances > 1e-9 * abs(centre)]  # the rest are ties, or rounding
    scale = max(float(np.median(distances)), 1e-6 * abs(centre)) if len(distances) else abs(centre) or 1.0
    return Blocks(float(f"{centre:.7g}"), float(f"{scale:.2g}"), np.zeros(BLOCKS)).of(values)


def read_blocks(text: str) -> Blocks:
    """Raises `ValueError` if it is damaged."""
    centre, scale, means = text.split()
    blocks = Blocks(
        float(centre), float(scale), np.frombuffer(base64.b64decode(means, validate=True), "<f4").astype(float)
    )
    if len(blocks.means) != BLOCKS or not blocks.scale > 0:
        raise ValueError
    return blocks


def marks_as_text(marks: Marks) -> str:
    """Most are 0, so they pack well."""
    return base64.b64encode(zlib.compress(marks.tobytes(), 9)).decode()


def read_marks(text: str) -> Marks:
    """Raises `ValueError` or `zlib.error` if it is damaged."""
    return np.frombuffer(zlib.decompressobj().decompress(base64.b64decode(text, validate=True), MOST_MARKED), np.uint8)


class Trace(NamedTuple):
    """Of one term of one cell."""

    samples: str  # the same only for the same samples and resamples
    draws: Draws
    exceptions: tuple[str, ...]  # their kinds
    marks: Marks
    blocks: Mapping[str, Blocks]  # by outcome
