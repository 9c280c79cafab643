"""Two arms of skewed costs."""

import numpy as np

from covsim.contracts import Column


def arms(
    n: int, rng: np.random.Generator, effect: float = 0, share: float = 0.5, sigma: float = 0.8
) -> dict[str, Column]:
    """Lognormal costs with mean 1. A `share` of the n are treated: their logs have the sd `sigma`, and not 0.8."""
    treated = np.arange(n) < round(share * n)
    sd = np.where(treated, sigma, 0.8)
    cost = np.exp(sd * rng.normal(size=n) - sd**2 / 2) * (1 + effect * treated)
    return {"cost": cost, "treated": treated.astype(float)}


def difference(effect: float) -> float:
    """The true difference of the arms' means."""
    return effect
