"""The built-in curves, each with its derivatives. Parameters broadcast against x."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from covsim.contracts import Floats, Real

CurveName = Literal["emax", "sigmoid_emax", "exponential_decay"]


class Curve(NamedTuple):
    """A level plus a height times a shape. The shape's parameters must be positive."""

    terms: tuple[str, ...]
    shape: Callable[..., list[Floats]]  # of x and those parameters: its value, then its derivatives
    guesses: Callable[[Floats], list[tuple[Floats, ...]]]  # from a typical x, places to look for a start

    def __call__(self, x: Floats, level: Real, height: Real, *rest: Real) -> Floats:
        return level + height * self.shape(x, *rest)[0]


def _emax(x: Floats, ec50: Floats) -> list[Floats]:
    inverse = 1 / (ec50 + x)
    share = x * inverse
    return [share, -share * inverse]


def _sigmoid_emax(x: Floats, ec50: Floats, hill: Floats) -> list[Floats]:
    distance = np.log(ec50) - np.log(np.maximum(x, 1e-300))
    share = 1 / (1 + np.exp(hill * distance))
    slope = share * (share - 1)
    return [share, slope * (hill / ec50), slope * distance]


def _decay(x: Floats, rate: Floats) -> list[Floats]:
    left = np.exp(-rate * x)
    return [left, -x * left]


_SCALES = np.geomspace(0.02, 20, 13)
CURVES: dict[str, Curve] = {
    "emax": Curve(("e0", "emax", "ec50"), _emax, lambda x: [(x * scale,) for scale in _SCALES]),
    "sigmoid_emax": Curve(
        ("e0", "emax", "ec50", "hill"),
        _sigmoid_emax,
        lambda x: [(x * scale, 0 * x + hill) for scale in _SCALES for hill in (1, 3)],
    ),
    "exponential_decay": Curve(("floor", "amplitude", "rate"), _decay, lambda x: [(scale / x,) for scale in _SCALES]),
}
