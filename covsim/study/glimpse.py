"""Trying a user's method on a few samples, where the cells to make depend on what it returns."""

from collections.abc import Collection
from functools import cached_property

import numpy as np

from covsim import usercode
from covsim.bootstrap.evidence import LazyEvidence
from covsim.contracts import Method, Question, Scheme, Statistic
from covsim.contracts.outcomes import STANDARD
from covsim.errors import InputError
from covsim.methods import Function
from covsim.methods.returned import Returned, as_numbers, terms_in
from covsim.statistics.unstated import Unstated
from covsim.study.settings import Axes
from covsim.study.sources import Source, suits_a_statistic
from covsim.usercode import TIMED_OUT, watch

MOST_TRIED = 50
USUALLY = 2  # results that are enough to show its outcomes and terms


class Glimpse:
    """Nothing is called until something is asked. A method that is not a function shows nothing."""

    def __init__(self, method: Method, source: Source, statistic: Statistic, scheme: Scheme | None, axes: Axes) -> None:
        self.method = method
        self.source = source
        self.statistic = statistic
        self.scheme = scheme
        self.axes = axes
        self.traceback = ""  # of its first exception
        self._results: list[Returned] = []
        self._tried = 0 if isinstance(method, Function) else MOST_TRIED

    def results(self, count: int = USUALLY) -> list[Returned]:
        """What it returns in its first experiments, until so many have a standard outcome."""
        while self._tried < MOST_TRIED and sum(not one.keys().isdisjoint(STANDARD) for one in self._results) < count:
            self._try()
        return self._results

    def _try(self) -> None:
        assert isinstance(self.method, Function)
        samples = self.source.samples(range(self._tried, self._tried + 1))
        self._tried += 1
        if not isinstance(self.statistic, Unstated) and not suits_a_statistic(samples):
            return
        null_value = next((value for value in self.axes.null_value if isinstance(value, float)), None)
        if null_value is None:
            null_value = self.method.usual_null_value or 0.0
        question = Question.at(self.axes.level[0], null_value=np.full((1, len(self.statistic.terms)), null_value))
        with np.errstate(all="ignore"), watch.working_on(self.source.stream):
            evidence = LazyEvidence(self.statistic.bind(samples), self.scheme, min(self.axes.B))
            (result,), incidents = self.method.tried(evidence, question)
        self.traceback = self.traceback or incidents.traceback
        if result:
            self._results.append(result)
        elif incidents.failures.get(0, "").startswith(TIMED_OUT):  # each further try might take as long
            self._tried += MOST_TRIED // 5

    def check_lone_argument(self, columns: Collection[str]) -> None:
        """Refuse a function that gets the whole sample where it seems to mean one of these columns."""
        method = self.method
        if not isinstance(method, Function) or not usercode.may_mean_a_column(method.sample_argument, columns):
            return
        on_sample = self._first_result()
        other = Glimpse(method.on_column(method.sample_argument), self.source, self.statistic, self.scheme, self.axes)
        other._tried = self._tried - 1  # so that it gets the same sample
        other._try()
        results = [as_numbers(one) for one in (on_sample, next(iter(other._results), {}))]
        if why := usercode.ambiguity(usercode.name_of(method.call), method.sample_argument, columns, *results):
            raise InputError(why)

    def _first_result(self) -> Returned:
        while self._tried < MOST_TRIED and not self._results:
            self._try()
        return next(iter(self._results), {})

    @cached_property
    def gives(self) -> list[str]:
        """The names of its outcomes; none if it never returned."""
        return list(dict.fromkeys(name for one in self.results() for name in one))

    @property
    def may_give_limits(self) -> bool:
        """Of its own, as opposed to those that follow from its `se`."""
        return "low" in self.gives or not self.gives

    @property
    def needs_truth(self) -> bool:
        """A test does not, and nor does a method that gives only numbers of its own."""
        if self.method.is_test or "p" in self.gives:
            return False
        return not self.gives or not set(self.gives).isdisjoint(STANDARD)

    def look_for(self, terms: Collection[str]) -> None:
        """Go on until it has given each of these, or has been tried often enough."""
        while self._tried < MOST_TRIED and not set(self.terms).issuperset(terms):
            self._try()

    @property
    def terms(self) -> list[str]:
        """Those that it gives outcomes for; none if each is one number."""
        return list(dict.fromkeys(term for one in self.results() for term in terms_in(one)))
