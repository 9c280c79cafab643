"""A user's function as the method. It is handed whatever it names."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np
from pydantic import ConfigDict, Field, model_validator

from covsim import statistics, usercode
from covsim.bootstrap.evidence import Evidence
from covsim.contracts import Floats, Incidents, Limits, Method, Samples, Setting, Statistic, require
from covsim.errors import InputError, unknown
from covsim.methods.nested import MOST_INNER, require_nesting
from covsim.methods.percentile import scheme_of

OFFERED = ("sample", "statistic", "estimate", "replicates", "jackknife", "se", "replicate_se", "level", "B", "rng")
LEVEL_NAMES = ("level", "confidence_level", "confidence", "conf_level", "conf", "cl", "ci", "alpha")
BY_TERM = {"estimate", "replicates", "jackknife", "se", "replicate_se"}


class Function(Method):
    """`call` returns `(low, high)`. `statistic` and `level` say which ones it serves, if only one."""

    model_config = ConfigDict(extra="allow")
    call: Callable[..., Any]
    statistic: str | None = None
    level: float | None = Field(None, gt=0, lt=1)
    inner_se: int = Field(99, ge=2, le=MOST_INNER)  # resamples behind `replicate_se`, where none is analytic

    def __init__(self, call: Callable[..., Any] | None = None, **parameters: Any) -> None:
        super().__init__(call=call, **parameters)  # type: ignore[call-arg]

    @model_validator(mode="after")
    def _callable_so(self) -> Self:
        own = self.model_extra or {}
        usercode.check_parameters(self.call, own)
        for name in usercode.required(usercode.parameters_of(self.call)):
            if name not in (*self.arguments, *own):
                what = f"argument of {usercode.name_of(self.call)}"
                raise unknown(what, name, OFFERED, "Rename it, or give it a value as a parameter of the method.")
        return self

    @cached_property
    def arguments(self) -> dict[str, str]:
        """For each argument that covsim fills, what it fills it with."""
        parameters, own = usercode.parameters_of(self.call), self.model_extra or {}
        bound = getattr(self.call, "keywords", {})  # what functools.partial has settled stays settled
        filled = {name: name for name in parameters if name in OFFERED and name not in (*own, *bound)}
        first = next(iter(parameters.values()), None)
        if first and first.name not in (*OFFERED, *own) and first.kind is not first.VAR_KEYWORD:
            return {first.name: "sample", **filled}
        return filled

    @cached_property
    def names(self) -> set[str]:
        return set(self.arguments.values())

    @property
    def own_levels(self) -> list[float]:
        """The levels that it may mean by an argument which covsim does not fill, such as `alpha=0.05`."""
        parameters = usercode.parameters_of(self.call)
        values = {name: parameter.default for name, parameter in parameters.items()} | (self.model_extra or {})
        for name in () if "level" in self.names else LEVEL_NAMES:
            if isinstance(value := values.get(name), float) and 0 < value < 1:
                return [1 - value, 1 - 2 * value, value] if name == "alpha" else [value]
        return []

    @property
    def is_user_code(self) -> bool:
        return True

    @property
    def uses_statistic(self) -> bool:
        return bool(self.names & {"statistic", *BY_TERM})

    @property
    def revision(self) -> int:
        return 0 if self.uses_statistic else 1

    @property
    def uses_replicates(self) -> bool:
        return bool(self.names & {"replicates", "replicate_se"})

    @property
    def uses_scheme(self) -> bool:
        return self.uses_replicates or "jackknife" in self.names

    @property
    def uses_B(self) -> bool:
        return self.uses_replicates or "B" in self.names

    @property
    def is_random(self) -> bool:
        return self.uses_B or "rng" in self.names

    @property
    def serves_any_statistic(self) -> bool:
        return bool(self.names & {"statistic", "estimate", "replicates"})

    def check(self, setting: Setting) -> None:
        if "jackknife" in self.names:
            require(scheme_of(setting).has_jackknife, "this scheme has no jackknife")
        if "replicate_se" in self.names:
            require_nesting(setting, "replicate_se")
        if "se" in self.names and not self.uses_replicates:
            require(setting.statistic.has_se, "this statistic has no analytic standard error")

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        experiments, terms = evidence.estimate.shape
        limits = np.full((len(levels), experiments, 2, terms), np.nan)
        incidents: list[Incidents] = []
        seeds = evidence.samples.streams.child("method globals").small_seeds()
        numbers = evidence.samples.streams.experiments.tolist()
        for at, level in enumerate(levels.ravel().tolist()):
            title = f"method {usercode.name_of(self.call)}" + (f" at the level {level:g}" if len(levels) > 1 else "")
            results, noted = usercode.call_each(self._caller(evidence, level), seeds, title, numbers)
            incidents.append(noted)
            done = [e for e, result in enumerate(results) if result is not None]
            limits[at, done] = np.reshape([results[e] for e in done], (-1, 2, terms))
        if terms == 2 and not self.names & BY_TERM and _seem_transposed(limits, evidence.estimate):
            raise InputError(
                f"The method {usercode.name_of(self.call)} seems to return a row for each of the two terms, as "
                "statsmodels' conf_int() does, but its rows are read as (lows, highs). Return the transpose, `.T`."
            )
        return Limits(limits[:, :, 0], limits[:, :, 1], incidents=incidents)

    def _caller(self, evidence: Evidence, level: float) -> Callable[[int], Any]:
        """A function of the experiment's number that returns its [2, K] limits."""
        call, own, terms = self.call, self.model_extra or {}, evidence.fit.statistic.terms
        sources = [(name, self._source(what, evidence, level)) for name, what in self.arguments.items()]
        leading = [source for name, source in sources[:1] if name not in OFFERED or self._positional(name)]
        named = sources[len(leading) :]

        def one(e: int, k: int = 0) -> Any:
            return call(*[source(e, k) for source in leading], **{name: s(e, k) for name, s in named}, **own)

        if len(terms) == 1:
            return lambda e: _pair(one(e))
        if self.names & BY_TERM:
            return lambda e: np.transpose([_pair(one(e, k)) for k in range(len(terms))])
        return lambda e: _pair_of_terms(one(e), terms)

    def _positional(self, name: str) -> bool:
        parameter = usercode.parameters_of(self.call)[name]
        return parameter.kind is parameter.POSITIONAL_ONLY

    def _source(self, what: str, evidence: Evidence, level: float) -> Callable[[int, int], Any]:
        """A function of experiment and term that gives the argument `what`."""
        if what == "sample":
            sample = usercode.as_user_samples(evidence.samples.for_user())
            return lambda e, k: sample(e)
        if what == "rng":
            generator = evidence.samples.streams.child("method").generator_maker()
            return lambda e, k: generator(e)
        if what in ("level", "B", "statistic"):
            fixed: Any = level if what == "level" else evidence.B if what == "B" else as_callable(evidence)
            return lambda e, k: fixed
        if what in ("se", "replicate_se") and self.uses_replicates:
            inner = None if evidence.has_analytic_se else self.inner_se
            if what == "replicate_se":
                values = evidence.standard_errors(inner)[1]
            else:
                values = (
                    evidence.bootstrap_se
                    if inner
                    else evidence.se_of(evidence.bootstrap.scheme.usual_errors(evidence.samples))
                )
        else:
            values = getattr(evidence, what)
        if values.ndim == 2:
            return lambda e, k: values[e, k]
        if what != "jackknife" and (evidence.defined < evidence.B).any():
            return lambda e, k: values[e, k][~np.isnan(evidence.replicates[e, k])]
        return lambda e, k: values[e, k].copy()


def _limits_of(result: Any) -> tuple[Any, Any]:
    result = getattr(result, "confidence_interval", result)
    if isinstance(result, str | bytes | dict | set) or not hasattr(result, "__len__") or len(result) != 2:
        raise TypeError(f"the method must return (low, high), not {type(result).__name__} {str(result)[:40]}")
    low, high = result
    return low, high


def _pair(result: Any) -> tuple[float, float]:
    low, high = result if type(result) is tuple and len(result) == 2 else _limits_of(result)
    if isinstance(low, float) and isinstance(high, float):
        return low, high
    if any(np.size(limit) != 1 or np.asarray(limit).dtype.kind not in "iuf" for limit in (low, high)):
        raise TypeError(f"each limit must be one real number, not {type(low).__name__} and {type(high).__name__}")
    return float(np.asarray(low).item()), float(np.asarray(high).item())


def _seem_transposed(limits: Floats, estimate: Floats) -> bool:
    """Whether `limits[L, E, 2, 2]` mostly centre on the estimates far better by row than by column."""
    by_column, by_row = (np.abs(limits.mean(axis=axis) - estimate).sum(axis=-1) for axis in (2, 3))
    width = np.abs(np.diff(limits, axis=3)).sum(axis=(2, 3))
    is_clear = (by_row < 0.05 * width) & (by_column > 0.05 * width + 4 * by_row)
    return bool(2 * is_clear.sum() > np.isfinite(by_row).sum())


def _pair_of_terms(result: Any, terms: tuple[str, ...]) -> Floats:
    if hasattr(result, "columns") and result.shape == (len(terms), 2):  # a DataFrame with a row for each term
        is_by_name = set(map(str, result.index)) == set(terms)
        result = [column if is_by_name else column.to_numpy() for _, column in result.items()]
    elif isinstance(result, np.ndarray) and result.shape == (len(terms), 2) != (2, 2):
        result = result.T
    sides = [dict(zip(map(str, x.keys()), x, strict=True)) if hasattr(x, "index") and hasattr(x, "keys") else x
             for x in _limits_of(result)]  # fmt: skip
    limits = np.array([[x[term] for term in terms] if isinstance(x, dict) else x for x in sides], dtype=float)
    if limits.shape != (2, len(terms)):
        raise TypeError(f"each limit must hold one number for each of the {len(terms)} terms")
    return limits


def as_callable(evidence: Evidence) -> Callable[..., Any]:
    """The statistic as user code would have it: `f(sample)`, or `f(*columns, axis=...)` as SciPy calls it."""
    statistic, example = evidence.fit.statistic, evidence.samples[:1]
    if isinstance(statistic, statistics.Function):
        return statistic.as_written()

    def compute(*data: Any, axis: int = -1) -> Any:
        if len(data) == 1 and len(example.columns) > 1:
            data = tuple(usercode.as_columns(data[0]).values())
        moved = [np.asarray(x) if axis == -1 else np.moveaxis(x, axis, -1) for x in data]
        return _on_arrays(statistic, example, moved)

    compute.takes_columns = True  # type: ignore[attr-defined]
    return compute


def _on_arrays(statistic: Statistic, example: Samples, data: list[Any]) -> Any:
    columns = {
        name: x.reshape(-1, x.shape[-1]).astype(like.dtype, copy=False)
        for (name, like), x in zip(example.columns.items(), data, strict=True)
    }
    with np.errstate(all="ignore"):
        values = statistic.compute(Samples(columns, example.streams, example.design)).T.reshape(-1, *data[0].shape[:-1])
    return values[0] if len(values) == 1 else values
