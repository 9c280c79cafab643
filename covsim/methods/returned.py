"""Reading the limits that a user's function returned."""

from typing import Any

import numpy as np

from covsim.contracts import Floats


def _two_sides(result: Any) -> tuple[Any, Any]:
    result = getattr(result, "confidence_interval", result)
    if isinstance(result, str | bytes | dict | set) or not hasattr(result, "__len__") or len(result) != 2:
        raise TypeError(f"the method must return (low, high), not {type(result).__name__} {str(result)[:40]}")
    low, high = result
    return low, high


def as_pair(result: object) -> tuple[float, float]:
    """The limits for one term."""
    low, high = result if type(result) is tuple and len(result) == 2 else _two_sides(result)
    if isinstance(low, float) and isinstance(high, float):
        return low, high
    if any(np.size(limit) != 1 or np.asarray(limit).dtype.kind not in "iuf" for limit in (low, high)):
        raise TypeError(f"each limit must be one real number, not {type(low).__name__} and {type(high).__name__}")
    return float(np.asarray(low).item()), float(np.asarray(high).item())


def as_pair_of_terms(result: Any, terms: tuple[str, ...]) -> Floats:
    """[2, K] from two sequences or mappings of limits, or from a table with a row for each term."""
    has_row_for_each = getattr(result, "shape", None) == (len(terms), 2)
    if has_row_for_each and hasattr(result, "columns"):
        is_by_name = set(map(str, result.index)) == set(terms)
        result = [column if is_by_name else column.to_numpy() for _, column in result.items()]
    elif has_row_for_each and len(terms) != 2:
        result = result.T
    limits = np.array([_in_order(side, terms) for side in _two_sides(result)], dtype=float)
    if limits.shape != (2, len(terms)):
        raise TypeError(f"each limit must hold one number for each of the {len(terms)} terms")
    return limits


def _in_order(side: Any, terms: tuple[str, ...]) -> object:
    if not hasattr(side, "keys"):
        return side
    by_name = {str(name): value for name, value in side.items()}
    return [by_name[term] for term in terms]


def seem_transposed(limits: Floats, estimate: Floats) -> bool:
    """Whether `limits[L, E, 2, 2]` mostly centre on the estimates far better by row than by column."""
    off_by_column = np.abs(limits.mean(axis=2) - estimate).sum(axis=-1)
    off_by_row = np.abs(limits.mean(axis=3) - estimate).sum(axis=-1)
    slack = 0.05 * np.abs(np.diff(limits, axis=3)).sum(axis=(2, 3))
    is_clear = (off_by_row < slack) & (off_by_column > slack + 4 * off_by_row)
    return bool(2 * is_clear.sum() > np.isfinite(off_by_row).sum())
