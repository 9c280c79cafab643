"""A user's function as the method. It is handed whatever it names."""

from collections.abc import Callable
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ConfigDict, Field, model_validator

from covsim import usercode
from covsim.contracts import Evidence, Fit, Floats, Incidents, Limits, Method, Setting, UserFunction, require
from covsim.errors import InputError, unknown
from covsim.methods.nested import MOST_INNER, require_nesting
from covsim.methods.percentile import scheme_of
from covsim.methods.returned import as_pair, as_pair_of_terms, seem_transposed
from covsim.statistics.as_callable import as_callable

Argument = Callable[[int, int], object]  # from the places of the experiment and the term

OFFERED = ("sample", "statistic", "estimate", "replicates", "jackknife", "se", "replicate_se", "level", "B", "rng")
LEVEL_NAMES = ("level", "confidence_level", "confidence", "conf_level", "conf", "cl", "ci", "alpha")
BY_TERM = {"estimate", "replicates", "jackknife", "se", "replicate_se"}


class Function(Method):
    """Your function as the method: `call` is handed whatever it names, and returns `(low, high)`.

    Parameters
    ----------
    call
        The function.
    statistic, level
        The one statistic or level that it serves, if it cannot tell them apart itself.
    inner_se
        The inner resamples behind `replicate_se`, where there is no analytic standard error.
    **parameters
        Further keywords for `call`.
    """

    model_config = ConfigDict(extra="allow")
    call: UserFunction
    statistic: str | None = None
    level: float | None = Field(None, gt=0, lt=1)
    inner_se: int = Field(99, ge=2, le=MOST_INNER)

    def __init__(self, call: Callable[..., object] | None = None, **parameters: object) -> None:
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
        parameters = usercode.parameters_of(self.call)
        own = self.model_extra or {}
        bound = getattr(self.call, "keywords", {})  # what functools.partial has settled stays settled
        filled = {name: name for name in parameters if name in OFFERED and name not in (*own, *bound)}
        first = next(iter(parameters.values()), None)
        if first and first.name not in (*OFFERED, *own) and first.kind is not first.VAR_KEYWORD:
            return {first.name: "sample", **filled}
        return filled

    @cached_property
    def names(self) -> set[str]:
        """What it asks covsim for."""
        return set(self.arguments.values())

    @property
    def own_levels(self) -> list[float]:
        """The levels that it may mean by an argument which covsim does not fill, such as `alpha=0.05`."""
        if "level" in self.names:
            return []
        defaults = {name: parameter.default for name, parameter in usercode.parameters_of(self.call).items()}
        values = defaults | (self.model_extra or {})
        for name in LEVEL_NAMES:
            value = values.get(name)
            if isinstance(value, float) and 0 < value < 1:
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
        """In format 1, a function that does not use the statistic still had its estimates and failures."""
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

    def has_own_randomness(self, fit: Fit) -> bool:
        return "rng" in self.names or not self.uses_replicates

    @property
    def serves_any_statistic(self) -> bool:
        """Whether it can tell which statistic it is asked about."""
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
            title = f"method {usercode.name_of(self.call)}"
            if len(levels) > 1:
                title += f" at the level {level:g}"
            results, noted = usercode.call_each(self._caller(evidence, level), seeds, title, numbers)
            incidents.append(noted)
            done = [e for e, result in enumerate(results) if result is not None]
            limits[at, done] = np.array([result for result in results if result is not None]).reshape(-1, 2, terms)
        if terms == 2 and not self.names & BY_TERM and seem_transposed(limits, evidence.estimate):
            raise InputError(
                f"The method {usercode.name_of(self.call)} seems to return a row for each of the two terms, as "
                "statsmodels' conf_int() does, but its rows are read as (lows, highs). Return the transpose, `.T`."
            )
        return Limits(limits[:, :, 0], limits[:, :, 1], incidents=incidents)

    def _caller(self, evidence: Evidence, level: float) -> Callable[[int], ArrayLike]:
        """A function of the experiment's place that returns its [2, K] limits."""
        call = self.call
        own = self.model_extra or {}
        terms = evidence.fit.statistic.terms
        arguments = [(name, self._argument(what, evidence, level)) for name, what in self.arguments.items()]
        leading = [argument for name, argument in arguments[:1] if self._goes_by_position(name)]
        named = arguments[len(leading) :]

        def result(e: int, k: int = 0) -> object:
            positional = [argument(e, k) for argument in leading]
            keywords = {name: argument(e, k) for name, argument in named}
            return call(*positional, **keywords, **own)

        if len(terms) == 1:
            return lambda e: as_pair(result(e))
        if self.names & BY_TERM:
            return lambda e: np.transpose([as_pair(result(e, k)) for k in range(len(terms))])
        return lambda e: as_pair_of_terms(result(e), terms)

    def _goes_by_position(self, name: str) -> bool:
        parameter = usercode.parameters_of(self.call)[name]
        return name not in OFFERED or parameter.kind is parameter.POSITIONAL_ONLY

    def _argument(self, what: str, evidence: Evidence, level: float) -> Argument:
        if what == "sample":
            sample = usercode.as_user_samples(evidence.samples.for_user())
            return lambda e, k: sample(e)
        if what == "rng":
            generator = evidence.samples.streams.child("method").generator_maker()
            return lambda e, k: generator(e)
        if what == "level":
            return lambda e, k: level
        if what == "B":
            return lambda e, k: evidence.B
        if what == "statistic":
            statistic = as_callable(evidence.fit.statistic, evidence.samples[:1])
            return lambda e, k: statistic
        values = self._array(what, evidence)
        if values.ndim == 2:
            return lambda e, k: values[e, k]
        if what != "jackknife" and (evidence.defined < evidence.B).any():
            return lambda e, k: values[e, k][~np.isnan(evidence.replicates[e, k])]
        return lambda e, k: values[e, k].copy()

    def _array(self, what: str, evidence: Evidence) -> Floats:
        """[E, K], or [E, K, ...] for what has a value for each resample or unit."""
        if what == "replicate_se":
            return evidence.standard_errors(None if evidence.has_analytic_se else self.inner_se)[1]
        if what == "se" and self.uses_replicates:
            if evidence.has_analytic_se:
                return evidence.se_of(evidence.scheme.usual_errors(evidence.samples))
            return evidence.bootstrap_se
        return getattr(evidence, what)
