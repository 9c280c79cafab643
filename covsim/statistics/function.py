"""A user's function as the statistic."""

import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cached_property, partial, update_wrapper
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import ConfigDict, model_validator

from covsim import usercode
from covsim.contracts import (
    Column,
    Columns,
    Fit,
    Floats,
    Incidents,
    Levels,
    Numbers,
    Population,
    Reasons,
    Resamples,
    Samples,
    Scheme,
    Statistic,
    TermBounds,
    Truth,
    UserFunction,
)
from covsim.contracts.fit import by_term
from covsim.errors import Unsuitable, describe
from covsim.populations.finite import Finite
from covsim.resamples import Rows
from covsim.usercode import watch

INDEX_NAMES = ("indices", "index", "idx", "i")
Caller = Callable[[int], object]  # from the number of a sample in a batch


class Function(Statistic):
    """Your function as the statistic: `call(sample)` returns a number, or several as a sequence, dict or Series.

    Parameters
    ----------
    call
        The function.
    truth
        The truth for this statistic, in any form that a study's `truth` takes.
    **parameters
        `se`, a function like `call` that gives its standard error; `low` and `high`, the range outside which a limit
        is illegal; and further keywords for `call`.
    """

    model_config = ConfigDict(extra="allow")
    uses_groups: ClassVar[bool] = True
    call: UserFunction
    given_truth: object = None
    low: float | None = None
    high: float | None = None
    _terms: tuple[str, ...] = ("value",)
    _style: Literal["sample", "columns", "indices"] = "sample"
    _arguments: tuple[str, ...] = ()  # the columns that are passed one by one
    _was_reordered: bool = False
    _levels: Levels = {}
    _error: Function | None = None  # `se`, as a statistic of its own

    def __init__(self, call: UserFunction | None = None, truth: object = None, **parameters: object) -> None:
        super().__init__(**{"call": call, "given_truth": truth, **parameters})

    @model_validator(mode="after")
    def _callable_so(self) -> Self:
        usercode.check_parameters(self.call, self.parameters)
        return self

    @cached_property
    def parameters(self) -> dict[str, object]:
        """The user's own keywords for `call`."""
        given = self.model_extra or {}
        is_named = callable(given.get("se")) or ":" in str(given.get("se"))
        ours = ("together", "se") if is_named else ("together",)
        return {name: value for name, value in given.items() if name not in ours}

    @property
    def has_se(self) -> bool:  # type: ignore[override]
        return callable((self.model_extra or {}).get("se"))

    def se_suits(self, scheme: Scheme, samples: Samples) -> bool:
        return True

    @property
    def is_user_code(self) -> bool:
        return True

    @property
    def revision(self) -> int:
        return int(self._was_reordered)

    @property
    def terms(self) -> tuple[str, ...]:
        return self._terms

    @cached_property
    def title(self) -> str:
        """What a crash is reported by."""
        return f"statistic {usercode.name_of(self.call)}"

    @cached_property
    def takes_axis(self) -> bool:
        """Whether it has an `axis` that is covsim's to set."""
        return "axis" in usercode.parameters_of(self.call) and "axis" not in self.parameters

    def prepared(self, population: Population, example: Samples) -> Self:
        prepared = self._for_columns(list(example.columns))
        prepared._levels = example.levels
        # The first sample may be one on which the statistic is undefined.
        rng = next(example.streams.child("terms").generators())
        for attempt in range(20):
            drawn = population.draw(rng, 1, example.n) if attempt else None
            columns = (Samples.of(drawn, example.streams, example.design) if drawn else example).for_user()
            (result,), incidents = usercode.call_each(
                partial(_by_name, prepared.caller(columns)), [attempt], self.title
            )
            if result:
                prepared._terms = tuple(result)
                prepared._error = prepared._prepared_error(list(example.columns)) if self.has_se else None
                return prepared
        reason = incidents.failures.get(0, "returned no value")
        raise Unsuitable(f"{usercode.name_of(self.call)} {reason} on every sample tried")

    def _prepared_error(self, columns: list[str]) -> Function:
        se = (self.model_extra or {})["se"]
        error = Function(se, **usercode.only_named(se, self.parameters))._for_columns(columns)
        error._terms = self._terms
        error._levels = self._levels
        return error

    def _for_columns(self, columns: list[str]) -> Self:
        """With the way of calling that its signature asks for."""
        name = usercode.name_of(self.call)
        required = usercode.required(usercode.parameters_of(self.call))
        needed = [argument for argument in required if argument != "axis" and argument not in self.parameters]
        prepared = self.model_copy()
        if len(needed) == 2 and needed[1] in INDEX_NAMES:
            prepared._style = "indices"
        elif len(needed) > 1:
            by_name = set(needed) <= set(columns)
            if not by_name and len(needed) != len(columns):
                raise Unsuitable(f"{name} needs {', '.join(needed)}, but the columns are {', '.join(columns)}")
            # An argument with a column's name gets that column, wherever it stands.
            unnamed = (column for column in columns if column not in needed)
            prepared._style = "columns"
            prepared._arguments = tuple(argument if argument in columns else next(unnamed) for argument in needed)
            prepared._was_reordered = not by_name and prepared._arguments != tuple(columns)
        elif "axis" in required and len(columns) > 1:
            raise Unsuitable(
                f"to take batches of a wider sample, {name} needs an argument for each column: f(x, y, axis)"
            )
        return prepared

    def _takes_batches(self, columns: Columns) -> bool:
        return self.takes_axis and (self._style == "columns" or (self._style == "sample" and len(columns) == 1))

    def truth(self, population: Population) -> Truth | None:
        if not isinstance(population, Finite):
            return None
        values = self.compute(population.rows)[0]
        if not np.isfinite(values).all():
            raise Unsuitable(f"{usercode.name_of(self.call)} has no finite value on all rows; give `truth`")
        return Truth(values)

    def bounds(self, population: Population) -> TermBounds:
        return (-np.inf if self.low is None else self.low, np.inf if self.high is None else self.high)

    def caller(self, columns: Columns) -> Caller:
        """A function of a row number that calls the user's with that sample."""
        call, keywords = self.call, dict(self.parameters)
        if self._takes_batches(columns):
            keywords["axis"] = -1
        if self._style == "columns":
            chosen = [columns[name] for name in self._arguments]
            return lambda row: call(*[column[row].copy() for column in chosen], **keywords)
        sample = usercode.as_user_samples(columns, self._levels)
        n = next(iter(columns.values())).shape[-1]
        if self._style == "indices":
            return lambda row: call(sample(row), np.arange(n), **keywords)
        return lambda row: call(sample(row), **keywords)

    def as_written(self) -> UserFunction:
        """The function with its parameters, to be called on a sample by other user code."""
        call = partial(self.call, **self.parameters) if self.parameters else self.call
        if self._style == "sample":
            return call

        def on_sample(*data: Any, **keywords: object) -> object:
            if len(data) == 1 and self._style == "indices":
                return call(data[0], np.arange(len(data[0])))
            if len(data) == 1:
                data = tuple(np.asarray(data[0][name]) for name in self._arguments)
            return call(*data, **keywords)

        on_sample.takes_columns = self._style == "columns"  # type: ignore[attr-defined]
        return update_wrapper(on_sample, call)

    def values(self, result: object) -> float | list[float]:
        """What the function returned, as one number for each term; a term that it left out is NaN."""
        if isinstance(result, float) and len(self._terms) == 1:
            return result
        named = _named(result)
        if not hasattr(result, "keys") and len(named) != len(self._terms):
            raise ValueError(f"the statistic returned {len(named)} values, not {len(self._terms)}")
        return [named.get(term, np.nan) for term in self._terms]

    def on_batch(self, columns: Columns, rows: slice, verify: bool) -> Floats | None:
        """[R, K] from one call on all these samples, or None where the function cannot do that."""
        if not self._takes_batches(columns):
            return None
        chosen = [columns[name][rows] for name in self._arguments or columns]
        try:
            # Read-only rather than copied, which is quicker; a function that writes is called row by row.
            result = self.call(*map(_read_only, chosen), axis=-1, **self.parameters)
            if isinstance(result, Mapping):
                result = [result[term] for term in sorted(result, key=lambda term: self._terms.index(str(term)))]
            values: Floats = np.ma.filled(np.ma.asarray(result, dtype=float), np.nan)
            alone = self.values(self.caller(columns)(rows.stop - 1)) if verify else None
        except Exception:  # even a lack of memory, since one sample at a time needs less
            return None
        terms, count = len(self._terms), len(chosen[0])
        values = values[None] if values.ndim == 1 else values
        # A slip such as `x.sum(axis) / len(x)` is right for one sample and wrong for many.
        if values.shape != (terms, count) or (verify and not _agree(values, np.asarray(alone))):
            return None
        return values.T

    def on_samples(self, samples: Samples) -> tuple[Floats, Incidents]:
        """[E, K], and what went wrong."""
        one = self.caller(samples.for_user())
        seeds = samples.streams.small_seeds()
        experiments = samples.streams.experiments.tolist()
        results, incidents = usercode.call_each(lambda row: self.values(one(row)), seeds, self.title, experiments)
        values = np.full((len(samples), len(self._terms)), np.nan)
        for row, result in enumerate(results):
            if result is not None:
                values[row] = result
        return values, incidents

    def compute(self, samples: Samples) -> Floats:
        return self.on_samples(samples)[0]

    def bind(self, samples: Samples) -> Fit:
        return FunctionFit(self, samples)


def _agree(batch: Floats, last: Floats) -> bool:
    """Whether the batch's last values are those of a single call."""
    spread = np.abs(batch[:, -1] - batch[:, 0])
    close = np.abs(batch[:, -1] - last) <= 1e-12 * np.abs(last) + 1e-7 * np.where(np.isfinite(spread), spread, 0)
    return bool((close | (batch[:, -1] == last) | (np.isnan(batch[:, -1]) & np.isnan(last))).all())


def _read_only(array: Column) -> Column:
    view = array.view()
    view.flags.writeable = False
    return view


def _by_name(call: Caller, row: int) -> dict[str, float]:
    return _named(call(row))


def _named(result: object) -> dict[str, float]:
    return usercode.as_terms(result, "the statistic returned")


def _unless_negative(se: Floats) -> Floats:
    return np.where(se < 0, np.nan, se)


class FunctionFit(Fit):
    """Calls the function on each resample, or on whole batches where it can take them."""

    statistic: Function

    @cached_property
    def estimate(self) -> Floats:
        values, self.incidents = self.statistic.on_samples(self.samples)
        return values

    @cached_property
    def _of_error(self) -> FunctionFit:
        assert self.statistic._error, "the statistic has no `se`"
        return FunctionFit(self.statistic._error, self.samples)

    @cached_property
    def se(self) -> Floats:
        return _unless_negative(self._of_error.estimate)

    @property
    def why_no_se(self) -> Reasons:
        se = self._of_error.estimate
        reasons = {"the statistic's se is negative": se < 0}
        for experiment, reason in self._of_error.incidents.failures.items():
            reasons.setdefault(f"the statistic's se {reason}", np.zeros(se.shape, dtype=bool))[experiment] = True
        return reasons

    def evaluate_se(self, resamples: Resamples) -> Floats:
        return _unless_negative(self._of_error.evaluate(resamples))

    def evaluate(self, resamples: Resamples) -> Floats:
        statistic, (experiments, count) = self.statistic, resamples.shape
        values = np.full((experiments * count, len(statistic.terms)), np.nan)
        streams = resamples.samples.streams
        first = resamples.tile.experiments.start or 0
        seeds = streams.child(f"global {resamples.tile.span.start}").small_seeds()
        for places, samples in resamples.batches():
            fill = partial(self._fill, values, _Batch(statistic, resamples, places, samples), first)
            _, incidents = usercode.call_each(fill, seeds, statistic.title, streams.experiments.tolist())
            for e, message in incidents.warnings.items():
                self.incidents.warnings.setdefault(first + e, message)
            for e, reason in incidents.failures.items():
                self.incidents.unfinished.setdefault(first + e, reason)
        return by_term(values, resamples)

    def _fill(self, values: Floats, batch: _Batch, first: int, e: int) -> None:
        """Evaluate the resamples that the batch has of the tile's e-th experiment."""
        if first + e in self.incidents.unfinished:
            return
        rows = slice(batch.edges[e], batch.edges[e + 1])
        at_once = self._on_batch(first + e, batch.columns, rows)
        values[batch.places[rows]] = self._row_by_row(batch.caller, rows) if at_once is None else at_once

    def _on_batch(self, experiment: int, columns: Columns, rows: slice) -> Floats | None:
        """Batches are checked against a single call until two of their shape have passed in this experiment."""
        count = rows.stop - rows.start
        n = next(iter(columns.values())).shape[-1]
        if count <= 1:
            return None
        passed = self.remember("batches passed", Counter[tuple[int, int, int]])
        batch = self.statistic.on_batch(columns, rows, verify=passed[experiment, count, n] < 2)
        if batch is not None:
            passed[experiment, count, n] += 1
        return batch

    def _row_by_row(self, one: Caller, rows: slice) -> Floats:
        values = np.full((rows.stop - rows.start, len(self.statistic.terms)), np.nan)
        as_values = self.statistic.values
        clock = watch.current()
        for place, row in enumerate(range(rows.start, rows.stop)):
            if clock and (clock.timeout or place % 16 == 0):  # without a timeout, it need only show signs of life
                clock.begin_again()
            try:
                result = one(row)
                values[place] = result if isinstance(result, float) else as_values(result)
            except MemoryError:
                raise
            except (Exception, SystemExit) as error:
                warnings.warn(f"a replicate is undefined: {describe(error)}", RuntimeWarning, stacklevel=1)
        return values


class _Batch:
    """Resamples of one size, in the order of their experiments."""

    def __init__(self, statistic: Function, resamples: Resamples, places: Numbers, samples: Samples) -> None:
        self.statistic = statistic
        self.resamples = resamples
        self.places = places
        self.columns = samples.for_user()
        self.edges = np.searchsorted(places, np.arange(resamples.shape[0] + 1) * resamples.shape[1])

    @cached_property
    def caller(self) -> Caller:
        """Made only if it is needed: for wide samples it builds a DataFrame."""
        statistic, resamples = self.statistic, self.resamples
        if statistic._style != "indices" or not isinstance(resamples, Rows):
            return statistic.caller(self.columns)
        # As R's boot does: the original sample, and the rows that were drawn.
        sample = usercode.as_user_samples(resamples.samples.for_user(), statistic._levels)
        count = resamples.shape[1]
        indices = resamples.indices().reshape(-1, resamples.size).astype(np.intp)
        return lambda row: statistic.call(sample(row // count), indices[row], **statistic.parameters)
