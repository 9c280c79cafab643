"""A user's function as the method. It is handed whatever it names."""

from collections.abc import Callable, Sequence
from typing import Self, get_args

import numpy as np
from pydantic import ConfigDict, Field, model_validator

from covsim import usercode
from covsim.bootstrap.completing import complete
from covsim.contracts import (
    Evidence,
    Fit,
    Floats,
    Incidents,
    Levels,
    Limits,
    Method,
    Outcomes,
    Question,
    Setting,
    Side,
    UserFunction,
    require,
)
from covsim.contracts.outcomes import LIMITS
from covsim.errors import InputError
from covsim.methods import returned
from covsim.methods.arguments import (
    LEVEL_NAMES,
    OF_THE_STATISTIC,
    Argument,
    Filling,
    column_argument,
    filling_of,
    offered_argument,
    term_argument,
)
from covsim.methods.nested import MOST_INNER, require_nesting
from covsim.methods.percentile import scheme_of
from covsim.methods.returned import Returned
from covsim.statistics.unstated import Unstated

# Parameters that covsim reads, whether or not the function takes them.
DECLARED = ("side", "null_value", "together", "yardstick")


class Function(Method):
    """Your function as the method: `call` is handed whatever it names, and returns `(low, high)` or outcomes by name.

    Parameters
    ----------
    call
        The function.
    statistic, level
        The one statistic or level that it serves, if it cannot tell them apart itself.
    inner_se
        The inner resamples behind `replicate_se`, where there is no analytic standard error.
    **parameters
        Further keywords for `call`. `side` and `null_value` also say which it serves, if it cannot tell them apart.
        With `yardstick=True` it is one that nobody could use on real data, and is never recommended.
    """

    model_config = ConfigDict(extra="allow")
    call: UserFunction
    statistic: str | None = None
    level: float | None = Field(None, gt=0, lt=1)
    inner_se: int = Field(99, ge=2, le=MOST_INNER)
    _filling: Filling = Filling({}, {})
    _categories: Levels = {}
    _gives: tuple[str, ...] = ()  # the outcomes that it was seen to return, if it was tried beforehand
    _is_one_sided: bool = False  # by itself, so that it takes the level as it is

    def __init__(self, call: Callable[..., object] | None = None, **parameters: object) -> None:
        super().__init__(call=call, **parameters)  # type: ignore[call-arg]

    @model_validator(mode="after")
    def _callable_so(self) -> Self:
        usercode.check_parameters(self.call, self.parameters)
        self._filling = filling_of(self.call, self.settled)
        return self

    @property
    def parameters(self) -> dict[str, object]:
        """The user's own keywords for `call`."""
        given = self.model_extra or {}
        for_covsim = given.keys() & DECLARED
        if for_covsim:
            for_covsim -= usercode.parameters_of(self.call).keys()
        return {name: value for name, value in given.items() if name not in for_covsim}

    @property
    def settled(self) -> set[str]:
        """What functools.partial has settled stays settled."""
        return {*self.parameters, *getattr(self.call, "keywords", {})}

    def declared(self, name: str) -> object:
        """The `side` or `null_value` that it was given as a parameter; None if it was given none."""
        return (getattr(self.call, "keywords", {}) | (self.model_extra or {})).get(name)

    def prepared(self, setting: Setting) -> Self:
        prepared = self.model_copy()
        prepared._filling = filling_of(self.call, self.settled, setting.example.columns)
        prepared._categories = setting.example.levels
        return prepared

    def as_seen(self, gives: Sequence[str], is_one_sided: bool = False) -> Self:
        """With what a few calls have shown of it."""
        seen = self.model_copy()
        seen._gives = tuple(gives)
        seen._is_one_sided = is_one_sided
        return seen

    @property
    def sample_argument(self) -> str:
        """The argument that gets the whole sample, though it does not ask for `sample`; empty if there is none."""
        return next((name for name, what in self._filling.offered.items() if name != what), "")

    def on_column(self, name: str) -> Self:
        """As it would be if the argument of this name got the column of this name."""
        other = self.model_copy()
        offered = {argument: what for argument, what in self._filling.offered.items() if argument != name}
        other._filling = Filling(offered, {name: name})
        return other

    @property
    def names(self) -> set[str]:
        """What it asks covsim for."""
        return set(self._filling.offered.values())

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
    def is_yardstick(self) -> bool:  # type: ignore[override]
        """If it was declared one."""
        return self.declared("yardstick") is True

    @property
    def uses_statistic(self) -> bool:
        return bool(self.names & {"statistic", *OF_THE_STATISTIC})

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

    @property
    def knows_side(self) -> bool:
        return "side" in self.names or self._is_one_sided

    @property
    def uses_null_value(self) -> bool:
        return "null_value" in self.names

    @property
    def usual_null_value(self) -> float | None:
        if not self.uses_null_value:
            declared = self.declared("null_value")
            return float(declared) if isinstance(declared, int | float) else None
        parameter = usercode.parameters_of(self.call)["null_value"]
        if parameter.default is parameter.empty:
            return 0.0
        return float(parameter.default) if isinstance(parameter.default, int | float) else None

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

    def answer(self, evidence: Evidence, question: Question) -> Outcomes:
        statistic = evidence.fit.statistic
        places = list(range(len(statistic.terms)) if question.places is None else question.places)
        levels = question.levels if self.knows_side else question.two_sided_levels
        by_level, incidents = [], []
        for level in levels.ravel().tolist() if "level" in self.names else [np.nan]:
            title = f" at the level {level:g}" if len(levels) > 1 and "level" in self.names else ""
            results, noted = self._each(self._reader(evidence, question, level, places), evidence, title)
            by_level.append(results)
            incidents.append(noted)
        outcomes = returned.as_outcomes(by_level, len(statistic.terms), places, self._gives)
        outcomes.incidents = incidents * (len(levels) // len(incidents))
        if len(places) == len(statistic.terms) == 2 and "low" in outcomes.arrays and not self.names & OF_THE_STATISTIC:
            self._refuse_transposed(outcomes, evidence)
        return outcomes

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        """Its own or Wald's, as they come; NaN if it gives neither."""
        given = self.answer(evidence, Question(levels))
        complete(given.arrays, given.absent, Question(levels), evidence.rounding)
        none = np.full(evidence.estimate.shape, np.nan)
        return Limits(given.arrays.get("low", none), given.arrays.get("high", none), incidents=given.incidents)

    def _refuse_transposed(self, outcomes: Outcomes, evidence: Evidence) -> None:
        if returned.seem_transposed(np.stack([outcomes[name] for name in LIMITS], axis=2), evidence.estimate):
            raise InputError(
                f"The method {usercode.name_of(self.call)} seems to return a row for each of the two terms, as "
                "statsmodels' conf_int() does, but its rows are read as (lows, highs). Return the transpose, `.T`."
            )

    def tried(self, evidence: Evidence, question: Question) -> tuple[list[Returned | None], Incidents]:
        """What it returns in each experiment, for whichever terms it has; None where it raises."""
        terms = _stated_terms(evidence)
        call = self._caller(evidence, question, question.levels.item())
        return self._each(lambda e: returned.read(call(e, 0), terms), evidence)

    def _each[T](self, call: Callable[[int], T], evidence: Evidence, at: str = "") -> tuple[list[T | None], Incidents]:
        streams = evidence.samples.streams
        title = f"method {usercode.name_of(self.call)}{at}"
        seeds = streams.child("method globals").small_seeds()
        return usercode.call_each(call, seeds, title, streams.experiments.tolist())

    def _reader(
        self, evidence: Evidence, question: Question, level: float, places: list[int]
    ) -> Callable[[int], Returned]:
        """A function of the experiment's place. Each outcome is a number if one term is wanted, and else a list."""
        terms = evidence.fit.statistic.terms
        call = self._caller(evidence, question, level)
        first, stated = places[0], _stated_terms(evidence)

        def for_places(result: object, wanted: list[int]) -> dict[str, list[float]]:
            return returned.for_terms(returned.read(result, stated), terms, wanted)

        def for_one_term(e: int, k: int = first) -> Returned:
            result = call(e, k)
            return returned.plain_numbers(result) or {name: x for name, (x,) in for_places(result, [k]).items()}

        def for_all_at_once(e: int) -> Returned:
            return dict(for_places(call(e, first), places))

        if len(places) == 1:
            return for_one_term
        # Terms with null values of their own need a call each, as those of the statistic do.
        nulls = question.null_value if self.uses_null_value else None
        if self.names & OF_THE_STATISTIC or (nulls is not None and np.ptp(nulls[:, places], axis=1).any()):
            return lambda e: returned.side_by_side([for_one_term(e, k) for k in places])
        return for_all_at_once

    def _caller(self, evidence: Evidence, question: Question, level: float) -> Argument:
        """The call itself, as a function of the places of the experiment and the term."""
        call, own = self.call, self.parameters
        parameters = usercode.parameters_of(call)
        arguments = {name: column_argument(column, evidence) for name, column in self._filling.columns.items()}
        for name, what in self._filling.offered.items():
            if what in OF_THE_STATISTIC:
                arguments[name] = term_argument(what, evidence, self.uses_replicates, self.inner_se)
            elif not _keeps_its_default(what, parameters[name].default, question):
                arguments[name] = offered_argument(what, evidence, question, level, self._categories)

        leading = []
        for name, parameter in parameters.items():
            is_data = name in self._filling.columns or self._filling.offered.get(name, name) != name
            must = parameter.kind is parameter.POSITIONAL_ONLY
            if name not in arguments or parameter.kind is parameter.KEYWORD_ONLY or not (is_data or must):
                break
            leading.append(arguments.pop(name))
        if not arguments and not own and len(leading) == 1:
            (only,) = leading
            return lambda e, k: call(only(e, k))
        if not arguments and not own:
            return lambda e, k: call(*[argument(e, k) for argument in leading])
        named = list(arguments.items())
        return lambda e, k: call(*[one(e, k) for one in leading], **{name: one(e, k) for name, one in named}, **own)


def _stated_terms(evidence: Evidence) -> tuple[str, ...] | None:
    statistic = evidence.fit.statistic
    return None if isinstance(statistic, Unstated) else statistic.terms


def _keeps_its_default(what: str, default: object, question: Question) -> bool:
    """A study may have no null value; and a function may have a word of its own for two sides, such as "both"."""
    if what == "side":
        return question.side == "two" and isinstance(default, str | None) and default not in get_args(Side)
    return what == "null_value" and question.null_value is None
