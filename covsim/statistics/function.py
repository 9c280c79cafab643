"""A user's function as the statistic."""

import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cached_property, partial, update_wrapper
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import ConfigDict, model_validator

from covsim import usercode
from covsim.contracts import Columns, Floats, Incidents, Population, Resamples, Samples, Statistic, Truth
from covsim.contracts.fit import Fit, by_term
from covsim.errors import Unsuitable, describe
from covsim.populations.finite import Finite
from covsim.resamples import Rows
from covsim.usercode import watch

INDEX_NAMES = ("indices", "index", "idx", "i")


class Function(Statistic):
    """`call(sample)` returns a number, or several as a sequence, dict or Series."""

    model_config = ConfigDict(extra="allow")
    uses_groups: ClassVar[bool] = True
    call: Callable[..., Any]
    given_truth: Any = None
    low: float | None = None  # the statistic's range, outside which a limit is illegal
    high: float | None = None
    _terms: tuple[str, ...] = ("value",)
    _style: Literal["sample", "columns", "indices"] = "sample"
    _arguments: tuple[str, ...] = ()  # the columns that are passed one by one
    _was_reordered: bool = False

    def __init__(self, call: Callable[..., Any] | None = None, truth: Any = None, **parameters: Any) -> None:
        super().__init__(**{"call": call, "given_truth": truth, **parameters})

    @model_validator(mode="after")
    def _callable_so(self) -> Self:
        usercode.check_parameters(self.call, self.model_extra or {})
        return self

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
        return "axis" in usercode.parameters_of(self.call) and "axis" not in (self.model_extra or {})

    def prepared(self, population: Population, example: Samples) -> Self:
        name = usercode.name_of(self.call)
        needed = usercode.required(usercode.parameters_of(self.call))
        needed = [p for p in needed if p != "axis" and p not in (self.model_extra or {})]
        prepared = self.model_copy()
        if len(needed) == 2 and needed[1] in INDEX_NAMES:
            prepared._style = "indices"
        elif len(needed) > 1:
            by_name = set(needed) <= set(example.columns)
            if not by_name and len(needed) != len(example.columns):
                has = ", ".join(example.columns)
                raise Unsuitable(f"{name} needs {', '.join(needed)}, but the population has {has}")
            # An argument with a column's name gets that column, wherever it stands.
            unnamed = iter(name for name in example.columns if name not in needed)
            prepared._style = "columns"
            prepared._arguments = tuple(name if name in example.columns else next(unnamed) for name in needed)
            prepared._was_reordered = not by_name and prepared._arguments != tuple(example.columns)
        elif "axis" in usercode.required(usercode.parameters_of(self.call)) and len(example.columns) > 1:
            raise Unsuitable(
                f"to take batches of a wider sample, {name} needs an argument for each column: f(x, y, axis)"
            )
        # The first sample may be one on which the statistic is undefined.
        rng = next(example.streams.child("terms").generators())
        for attempt in range(20):
            columns = population.draw(rng, 1, example.n) if attempt else example.for_user()
            one = prepared.caller(columns)
            (result,), incidents = usercode.call_each(lambda row: _named(one(row)), [attempt], self.title)  # noqa: B023
            if result:
                prepared._terms = tuple(result)
                return prepared
        raise Unsuitable(f"{name} {incidents.failures.get(0, 'returned no value')} on every sample tried")

    def truth(self, population: Population) -> Truth | None:
        if not isinstance(population, Finite):
            return None
        values = self.compute(population.rows)[0]
        if not np.isfinite(values).all():
            raise Unsuitable(f"{usercode.name_of(self.call)} has no finite value on all rows; give `truth`")
        return Truth(values)

    def bounds(self, population: Population) -> tuple[Any, Any]:
        return (-np.inf if self.low is None else self.low, np.inf if self.high is None else self.high)

    def caller(self, columns: Columns) -> Callable[[Any], Any]:
        """A function of a row number that calls the user's with that sample."""
        call, keywords = self.call, dict(self.model_extra or {})
        if self.takes_axis and self._style != "indices" and (self._style == "columns" or len(columns) == 1):
            keywords["axis"] = -1
        if self._style == "columns":
            chosen = [columns[name] for name in self._arguments]
            return lambda row: call(*[column[row].copy() for column in chosen], **keywords)
        sample, n = usercode.as_user_samples(columns), next(iter(columns.values())).shape[-1]
        if self._style == "indices":
            return lambda row: call(sample(row), np.arange(n), **keywords)
        return lambda row: call(sample(row), **keywords)

    def as_written(self) -> Callable[..., Any]:
        """The function with its parameters, to be called on a sample by other user code."""
        call = partial(self.call, **self.model_extra) if self.model_extra else self.call
        if self._style == "sample":
            return call

        def on_sample(*data: Any, **keywords: Any) -> Any:
            if len(data) == 1 and self._style == "indices":
                return call(data[0], np.arange(len(data[0])))
            if len(data) == 1:
                data = tuple(np.asarray(data[0][name]) for name in self._arguments)
            return call(*data, **keywords)

        on_sample.takes_columns = self._style == "columns"  # type: ignore[attr-defined]
        return update_wrapper(on_sample, call)

    def values(self, result: Any) -> Any:
        """What the function returned, as one number for each term; a term that it left out is NaN."""
        if isinstance(result, float) and len(self._terms) == 1:
            return result
        named = _named(result)
        if not hasattr(result, "keys") and len(named) != len(self._terms):
            raise ValueError(f"the statistic returned {len(named)} values, not {len(self._terms)}")
        return [named.get(term, np.nan) for term in self._terms]

    def on_batch(self, columns: Columns, rows: slice, verify: bool) -> Floats | None:
        """[R, K] from one call on all these samples, or None where the function cannot do that."""
        if not self.takes_axis or (self._style != "columns" and len(columns) > 1) or self._style == "indices":
            return None
        chosen = [columns[name][rows] for name in self._arguments or columns]
        try:
            # Read-only rather than copied, which is quicker; a function that writes is called row by row.
            result = self.call(*map(_read_only, chosen), axis=-1, **(self.model_extra or {}))
            if isinstance(result, Mapping):
                result = [value for _, value in sorted(result.items(), key=lambda i: self._terms.index(str(i[0])))]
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
        one = self.caller(samples.for_user())
        seeds, experiments = samples.streams.small_seeds(), samples.streams.experiments.tolist()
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
    spread = np.abs(batch[:, -1] - batch[:, 0])
    close = np.abs(batch[:, -1] - last) <= 1e-12 * np.abs(last) + 1e-7 * np.where(np.isfinite(spread), spread, 0)
    return bool((close | (batch[:, -1] == last) | (np.isnan(batch[:, -1]) & np.isnan(last))).all())


def _read_only(array: Any) -> Any:
    view = array.view()
    view.flags.writeable = False
    return view


def _named(result: Any) -> dict[str, float]:
    if hasattr(result, "keys"):
        return {str(key): float(value) for key, value in result.items()}
    if result is None or np.iscomplexobj(result):
        raise TypeError(f"the statistic returned {result!r}, not a real number")
    values: list[float] = np.ma.filled(np.ma.asarray(result, dtype=float), np.nan).ravel().tolist()
    names = getattr(result, "_fields", ["value"] if len(values) == 1 else range(len(values)))
    return dict(zip(map(str, names), values, strict=True))


class FunctionFit(Fit):
    statistic: Function

    @cached_property
    def estimate(self) -> Floats:
        values, self.incidents = self.statistic.on_samples(self.samples)
        return values

    def evaluate(self, resamples: Resamples) -> Floats:
        statistic, count = self.statistic, resamples.shape[1]
        values = np.full((resamples.shape[0] * count, len(statistic.terms)), np.nan)
        seeds = resamples.samples.streams.child(f"global {resamples.tile.span.start}").small_seeds()
        first, experiments = resamples.tile.experiments.start or 0, resamples.samples.streams.experiments.tolist()
        for places, samples in resamples.batches():
            edges = np.searchsorted(places, np.arange(resamples.shape[0] + 1) * count)
            one = _Lazy(self, resamples, samples)

            def fill(e: int, places: Any = places, edges: Any = edges, one: _Lazy = one) -> None:
                if first + e in self.incidents.unfinished:
                    return
                rows = slice(edges[e], edges[e + 1])
                batch = self._on_batch(first + e, one.columns, rows)
                values[places[rows]] = self._row_by_row(one.caller, rows) if batch is None else batch

            _, incidents = usercode.call_each(fill, seeds, statistic.title, experiments)
            for e, message in incidents.warnings.items():
                self.incidents.warnings.setdefault(first + e, message)
            for e, reason in incidents.failures.items():
                self.incidents.unfinished.setdefault(first + e, reason)
        return by_term(values, resamples)

    def _on_batch(self, experiment: int, columns: Columns, rows: slice) -> Floats | None:
        """Batches are checked against a single call until two of their shape have passed in this experiment."""
        passed = self.remember("batches passed", Counter[Any])
        key = (experiment, rows.stop - rows.start, next(iter(columns.values())).shape[-1])
        batch = self.statistic.on_batch(columns, rows, passed[key] < 2) if key[1] > 1 else None
        passed[key] += batch is not None
        return batch

    def _row_by_row(self, one: Callable[[int], Any], rows: slice) -> Floats:
        values, as_values = np.full((rows.stop - rows.start, len(self.statistic.terms)), np.nan), self.statistic.values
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


class _Lazy:
    """Makes the row-by-row caller only if it is needed: for wide samples it builds a DataFrame."""

    def __init__(self, fit: FunctionFit, resamples: Resamples, samples: Samples) -> None:
        self.statistic, self.resamples, self.columns = fit.statistic, resamples, samples.for_user()

    @cached_property
    def caller(self) -> Callable[[int], Any]:
        statistic, resamples = self.statistic, self.resamples
        if statistic._style != "indices" or not isinstance(resamples, Rows):
            return statistic.caller(self.columns)
        # As R's boot does: the original sample, and the rows that were drawn.
        sample, count = usercode.as_user_samples(resamples.samples.for_user()), resamples.shape[1]
        indices = resamples.indices().reshape(-1, resamples.size).astype(np.intp)
        return lambda row: statistic.call(sample(row // count), indices[row], **(statistic.model_extra or {}))
