"""Where a quantile lies among sorted values, by each of NumPy's rules (Hyndman and Fan 1996)."""

from collections.abc import Callable

import numpy as np

from covsim.contracts import Floats, Numbers, QuantileRule, Real

# The rule's position is p (count + 1 - alpha - beta) + alpha - 1, counting from 0.
_PLOTTING_POSITIONS = {
    "weibull": (0, 0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
    "hazen": (1 / 2, 1 / 2),
    "interpolated_inverted_cdf": (0, 1),
    "inverted_cdf": (0, 1),
    "averaged_inverted_cdf": (0, 1),
    "closest_observation": (0, 1),
}
_STEPS: dict[str, Callable[[Floats], Floats]] = {
    "inverted_cdf": np.ceil,
    "averaged_inverted_cdf": lambda at: (np.ceil(at) + np.floor(at + 1)) / 2,
    "closest_observation": lambda at: np.round(at + 1) - 1,
    "lower": np.floor,
    "higher": np.ceil,
    "midpoint": lambda at: (np.floor(at) + np.ceil(at)) / 2,
    "nearest": np.round,
}


def position(p: Real, count: Real | Numbers, rule: QuantileRule | tuple[float, float]) -> Floats:
    """The fractional index of the p-quantile among `count` sorted values. A rule may be its own (alpha, beta)."""
    alpha, beta = rule if isinstance(rule, tuple) else _PLOTTING_POSITIONS.get(rule, (1, 1))
    at = np.asarray(p * (count + 1 - alpha - beta) + alpha - 1)
    # 2000 x (1 - 0.95)/2 is 50.00000000000004: a rank that is whole but for rounding must not
    # reach for its neighbour, which may be infinite.
    halves = np.round(2 * at) / 2
    at = np.where(np.abs(at - halves) <= 1e-14 * count, halves, at)
    if isinstance(rule, str) and rule in _STEPS:
        at = _STEPS[rule](at)
    return np.clip(at, 0, np.maximum(count - 1, 0))


def quantile(ordered: Floats, defined: Real | Numbers, p: Real, rule: QuantileRule) -> Floats:
    """Quantiles of the first `defined[E, K]` of `ordered[E, K, B]`; p broadcasts against [E, K]."""
    at = position(p, defined, rule)
    safe = np.nan_to_num(at)
    below = safe.astype(np.intp)
    weight = safe - below
    rows = np.arange(0, ordered.size, ordered.shape[-1]).reshape(ordered.shape[:-1])
    low = ordered.take(rows + below)
    high = ordered.take(rows + below + (weight > 0))
    with np.errstate(invalid="ignore"):
        between = low + weight * (high - low)
    # Toward an infinity lies that infinity; between two opposite ones, the nearer.
    between = np.where(np.isinf(high), high, between)
    between = np.where(np.isinf(low) & (np.isfinite(high) | (weight < 0.5)), low, between)
    return np.where(np.isnan(at), np.nan, between)


def quantile_of_defined(values: Floats, p: Real, rule: QuantileRule) -> Floats:
    """Quantiles of those `values[E, K, B]` that are not NaN."""
    defined = values.shape[-1] - np.isnan(values).sum(axis=-1)
    return quantile(np.sort(values, axis=-1), defined, p, rule)
