"""A user's function as the statistic."""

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
    Population,
    Samples,
    Scheme,
    Statistic,
    TermBounds,
    Truth,
    UserFunction,
)
from covsim.errors import InputError, Unsuitable
from covsim.populations.finite import Finite
from covsim.statistics.function_fit import FunctionFit

INDEX_NAMES = ("indices", "index", "idx", "i")
MOST_TRIED = 20  # samples, for one on which it is defined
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
    _arguments: tuple[str, ...] = ()
    _was_reordered: bool = False
    _levels: Levels = {}
    _error: Function | None = None
    _ambiguity: str = ""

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

    @property
    def takes_rows(self) -> bool:
        """Whether it is called as R's boot calls a statistic, with the sample and the rows that were drawn."""
        return self._style == "indices"

    @property
    def arguments(self) -> tuple[str, ...]:
        """The columns that it is passed one by one; none if it takes the sample whole."""
        return self._arguments

    @property
    def levels(self) -> Levels:
        """Of the categories in the sample that it was prepared with."""
        return self._levels

    @property
    def error(self) -> Function | None:
        """`se`, as a statistic of its own."""
        return self._error

    def prepared(self, population: Population, example: Samples) -> Self:
        prepared = self._for_columns(list(example.columns))
        prepared._levels = example.levels
        # The first sample may be one on which the statistic is undefined.
        rng = next(example.streams.child("terms").generators())
        for attempt in range(MOST_TRIED):
            drawn = population.draw(rng, 1, example.n) if attempt else None
            columns = (Samples.of(drawn, example.streams, example.design) if drawn else example).for_user()
            result, incidents = prepared._tried(columns, attempt)
            if result or attempt == MOST_TRIED - 1:
                prepared._ambiguity = prepared._ambiguity_on(columns, attempt, result)
            if result:
                prepared._terms = tuple(result)
                prepared._error = prepared._prepared_error(list(example.columns)) if self.has_se else None
                return prepared
        prepared.refuse_ambiguity()
        reason = incidents.failures.get(0, "returned no value")
        raise Unsuitable(f"{usercode.name_of(self.call)} {reason} on every sample tried")

    def _tried(self, columns: Columns, seed: int) -> tuple[dict[str, float] | None, Incidents]:
        (result,), incidents = usercode.call_each(partial(_by_name, self.caller(columns)), [seed], self.title)
        return result, incidents

    def _ambiguity_on(self, columns: Columns, seed: int, result: dict[str, float] | None) -> str:
        argument = next(iter(usercode.parameters_of(self.call)), "")
        if self._style != "sample" or not usercode.may_mean_a_column(argument, columns):
            return ""
        on_column, _ = self._tried({argument: columns[argument]}, seed)
        return usercode.ambiguity(usercode.name_of(self.call), argument, columns, result, on_column)

    def refuse_ambiguity(self) -> None:
        """For whoever wants its values. Where it only names what the methods aim at, it may take what it likes."""
        if self._ambiguity:
            raise InputError(self._ambiguity)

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

    def takes_batches(self, columns: Columns) -> bool:
        """Whether it can be handed many such samples at once, with an `axis`."""
        return self.takes_axis and (self._style == "columns" or (self._style == "sample" and len(columns) == 1))

    def truth(self, population: Population) -> Truth | None:
        if not isinstance(population, Finite):
            return None
        self.refuse_ambiguity()
        values = self.compute(population.rows)[0]
        if not np.isfinite(values).all():
            raise Unsuitable(f"{usercode.name_of(self.call)} has no finite value on all rows; give `truth`")
        return Truth(values)

    def bounds(self, population: Population) -> TermBounds:
        return (-np.inf if self.low is None else self.low, np.inf if self.high is None else self.high)

    def keywords_for(self, columns: Columns) -> dict[str, object]:
        """Those of a call on one sample."""
        return self.parameters | {"axis": -1} if self.takes_batches(columns) else self.parameters

    def caller(self, columns: Columns) -> Caller:
        """A function of a row number that calls the user's with that sample."""
        call, keywords = self.call, self.keywords_for(columns)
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
        if not self.takes_batches(columns):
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
