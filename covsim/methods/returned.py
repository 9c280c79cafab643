"""Reading what a user's method returned: a pair of limits, or outcomes by name."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, cast

import numpy as np

from covsim.contracts import Floats, Outcomes
from covsim.contracts.outcomes import LIMITS, STANDARD, meant_by
from covsim.usercode import Unreadable, as_terms
from covsim.wording import first_few

Value = float | list[float] | dict[str, float]  # one number; or one for each term, by place or by name
Returned = dict[str, Value]  # by outcome

_NUMBERS = frozenset({float, int, bool, np.float64, np.float32, np.int64, np.int32, np.bool_})
_FOR_EACH_TERM = frozenset(STANDARD) - {"df"}


def plain_numbers(result: object) -> Returned | None:
    """The two usual forms, read quickly: a pair of floats, and a dict of numbers. None for anything else."""
    if type(result) is dict:
        is_plain = _NUMBERS.issuperset(map(type, result.values())) and ("low" in result) == ("high" in result)
        return result.copy() if is_plain else None
    if type(result) is tuple and len(result) == 2 and isinstance(result[0], float) and isinstance(result[1], float):
        return {"low": result[0], "high": result[1]}
    return None


def read(result: Any, terms: Sequence[str] | None) -> Returned:
    """`terms` are the statistic's, if there is one."""
    named = _by_name(result)
    if named is None:
        found = _limits(result, terms)
    elif ("low" in named) != ("high" in named):
        raise Unreadable("give both `low` and `high`; the open end of a one-sided interval is infinite")
    else:
        found = {name: _value(value, f"the outcome {name!r}") for name, value in named.items()}
    if terms and len(terms) == 1:  # the statistic's one term, by whatever name
        found |= {name: next(iter(x.values())) for name, x in found.items() if isinstance(x, dict) and len(x) == 1}
    return found


def _by_name(result: Any) -> dict[str, object] | None:
    """None for limits whose names, if they have any, are not covsim's, as in `Interval(lower, upper)`."""
    if hasattr(result, "pvalue") and (type(result).__module__.startswith("scipy.") or not hasattr(result, "_fields")):
        return {"p": result.pvalue}
    if isinstance(result, tuple) and hasattr(result, "_asdict"):
        items = result._asdict().items()
    elif "term" in getattr(result, "columns", ()):
        items = result.set_index("term").items()
    elif hasattr(result, "items"):
        items = result.items()
    else:
        return None
    named = {str(name): value for name, value in items}
    if not named.keys().isdisjoint(STANDARD) or any(meant_by(name) in ("estimate", "se", "p") for name in named):
        return named
    if isinstance(result, Mapping):
        return _turned(named) or named
    is_table = hasattr(result, "columns")
    return None if len(named) == 2 or is_table or all(map(str.isdigit, named)) else named


def _turned(by_term: dict[str, Any]) -> dict[str, object]:
    """Outcomes within terms, as terms within outcomes. Empty if they are not that."""
    inner = {term: _by_name(value) or {} for term, value in by_term.items()}
    if any(outcomes.keys().isdisjoint(STANDARD) for outcomes in inner.values()):
        return {}
    names = dict.fromkeys(name for outcomes in inner.values() for name in outcomes)
    return {name: {term: own[name] for term, own in inner.items() if name in own} for name in names}


def _value(value: Any, what: str) -> Value:
    if isinstance(value, float):
        return value
    if hasattr(value, "items"):
        return {str(term): _numbers(one, what).item() for term, one in value.items()}
    numbers = _numbers(value, what)
    return numbers.item() if numbers.size == 1 else numbers.ravel().tolist()


def _numbers(value: object, what: str) -> Floats:
    numbers = np.ma.asarray(np.nan if value is None else value)
    if numbers.dtype.kind not in "biuf" or numbers.squeeze().ndim > 1:
        raise Unreadable(f"{what} must be one real number, or one for each term, not {type(value).__name__}")
    return np.ma.filled(numbers.astype(float), np.nan)


def _limits(result: Any, terms: Sequence[str] | None) -> Returned:
    """From two sides, or from a table with a row for each term."""
    result = getattr(result, "confidence_interval", result)
    shape: tuple[int, ...] = getattr(result, "shape", ())
    if len(shape) == 2 and shape[1] == 2 and hasattr(result, "columns"):
        is_by_name = terms is None or not set(terms).isdisjoint(map(str, result.index))
        result = [column if is_by_name else column.to_numpy() for _, column in result.items()]
    elif shape == (2, 2) and terms is None:
        raise Unreadable("a 2 x 2 array has its limits by row or by column: return {'low': ..., 'high': ...}")
    elif len(shape) == 2 and shape[1] == 2 and shape[0] != 2:
        result = result.T
    if isinstance(result, str | bytes | set) or not hasattr(result, "__len__") or len(result) != 2:
        raise Unreadable(
            "the method must return (low, high), or outcomes by name as in {'estimate': ..., 'se': ...} or {'p': ...}; "
            f"not {type(result).__name__} {str(result)[:40]}"
        )
    sides = list(result)
    if any(side is None or isinstance(side, bool | np.bool_) for side in sides):
        raise Unreadable(f"each limit must be one real number, not {' and '.join(type(x).__name__ for x in sides)}")
    return {name: _value(side, "each limit") for name, side in zip(LIMITS, sides, strict=True)}


def terms_in(returned: Returned) -> list[str]:
    """Those that its outcomes are for; none if each is one number. Numbers of its own count only if it has no other."""
    standard = [value for name, value in returned.items() if name in _FOR_EACH_TERM]
    terms: dict[str, None] = {}
    for value in standard or returned.values():
        if not isinstance(value, float | int | np.number | np.bool_):
            terms |= dict.fromkeys(value if isinstance(value, dict) else map(str, range(len(value))))
    return list(terms)


def as_numbers(returned: Returned) -> dict[str, float]:
    """Each of its numbers, under the name of the outcome and the term."""
    by_term = {name: as_terms(value, "it returned") for name, value in returned.items()}
    return {f"{name} {term}": x for name, terms in by_term.items() for term, x in terms.items()}


def for_terms(returned: Returned, terms: Sequence[str], places: Sequence[int]) -> dict[str, list[float]]:
    """Each outcome's numbers for the wanted `places` among the `terms`; NaN for a term that it leaves out."""
    wanted = [terms[k] for k in places]
    numbers = {}
    for name, value in returned.items():
        if isinstance(value, dict):
            if value.keys().isdisjoint(wanted):
                raise Unreadable(
                    f"{name!r} has the terms {', '.join(value)[:80]}, and none of {', '.join(wanted)[:80]}"
                )
            numbers[name] = [value.get(term, np.nan) for term in wanted]
        elif isinstance(value, list) and len(value) == len(terms):
            numbers[name] = [value[k] for k in places]
        elif not isinstance(value, list) and (len(wanted) == 1 or name not in _FOR_EACH_TERM):
            numbers[name] = [value] * len(wanted)
        else:
            what = "each limit" if name in LIMITS else f"the outcome {name!r}"
            wants = (
                "be one real number"
                if len(terms) == 1
                else f"hold one number for each of the {len(terms)} terms ({first_few(terms, 6)})"
            )
            raise Unreadable(f"{what} must {wants}")
    return numbers


def side_by_side(by_term: Sequence[Returned]) -> Returned:
    """What the calls for single terms returned, as one list for each outcome."""
    names = dict.fromkeys(name for one in by_term for name in one)
    return {name: [cast(float, one.get(name, np.nan)) for one in by_term] for name in names}


def as_outcomes(
    by_level: Sequence[Sequence[Returned | None]], terms: int, places: Sequence[int], expected: Sequence[str]
) -> Outcomes:
    """From what each call returned for the wanted `places`; None where it raised. It has the `expected` outcomes."""
    results = [result or {} for results in by_level for result in results]
    shape = (len(by_level), len(by_level[0]), -1)
    gap = np.nan if len(places) == 1 else [np.nan] * len(places)
    outcomes = Outcomes(reasons={"it returned no outcome": np.array([not one for one in results]).reshape(shape)})
    outcomes.absent = absent = {}
    for name in dict.fromkeys(chain(expected, *dict.fromkeys(map(tuple, results)))):
        values = np.full((*shape[:2], terms), np.nan)
        values[..., places] = np.array([one.get(name, gap) for one in results], dtype=float).reshape(shape)
        outcomes.arrays[str(name)] = values
        if np.isnan(values[..., places[0]]).any():
            absent[str(name)] = np.array([name not in one for one in results]).reshape(shape)
    return outcomes


def seem_transposed(limits: Floats, estimate: Floats) -> bool:
    """Whether `limits[L, E, 2, 2]` mostly centre on the estimates far better by row than by column."""
    off_by_column = np.abs(limits.mean(axis=2) - estimate).sum(axis=-1)
    off_by_row = np.abs(limits.mean(axis=3) - estimate).sum(axis=-1)
    slack = 0.05 * np.abs(np.diff(limits, axis=3)).sum(axis=(2, 3))
    is_clear = (off_by_row < slack) & (off_by_column > slack + 4 * off_by_row)
    return bool(2 * is_clear.sum() > np.isfinite(off_by_row).sum())
