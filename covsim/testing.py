"""`assert_coverage`: coverage as a unit test."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from covsim.api.keywords import (
    Axis,
    Components,
    GivenTruth,
    OneComponent,
    Populations,
    Sides,
    Whole,
    keywords_as_overrides,
)
from covsim.compiling import workload
from covsim.errors import InputError
from covsim.results.scores import Scores
from covsim.results.store import Store
from covsim.runner.driver import Driver
from covsim.runner.engines import LocalEngine
from covsim.runner.runner import Runner
from covsim.study.building import build
from covsim.study.calls import calls_of
from covsim.study.cell import PlannedCell, simulation_notes
from covsim.study.config import changes_of, refuse, take, with_changes
from covsim.study.labels import phrase
from covsim.study.settings import Checked
from covsim.study.study import Study
from covsim.validate import sequential
from covsim.validate.subject import REFERENCE, SUBJECT, entry_of
from covsim.wording import with_error

__tracebackhide__ = True  # pytest then shows the user's test, and not these frames

FIRST_BATCH = 32


class _Options(Checked):
    expected: float | None = Field(None, gt=0, lt=1)
    like: object = None
    tolerance: float = Field(0.01, ge=0, lt=1)
    detect: float = Field(0.03, gt=0, lt=1)
    at_least: bool = False

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.detect - self.tolerance < 0.001 - 1e-12:
            raise ValueError(f"detect={self.detect} must be at least 0.001 more than tolerance={self.tolerance}")
        if self.expected is not None and self.like is not None:
            raise ValueError("give `expected` or `like`, not both")
        return self


@dataclass(frozen=True)
class Seen:
    """What the test saw. Because it stops early, these shares are rough and not unbiased."""

    experiments: int
    coverage: float
    too_low: float
    too_high: float
    failed: int
    truth_simulated: bool


@keywords_as_overrides
def assert_coverage(
    function: OneComponent,
    *,
    population: Populations,
    statistic: Components | None = None,
    n: Axis | None = None,
    level: Axis = 0.95,
    side: Sides = "two",
    expected: float | None = None,
    like: OneComponent | None = None,
    tolerance: float = 0.01,
    detect: float = 0.03,
    at_least: bool = False,
    scheme: Components | None = None,
    B: Axis | None = None,
    truth: GivenTruth | None = None,
    seed: Whole = 1,
    timeout: float | None = None,
    compile: bool | None = None,
    overrides: Iterable[str] = (),
) -> Seen:
    """Test that `function` covers as often as it should, with no more experiments than that takes.

    Parameters
    ----------
    function
        The method under test, in any form that `run` takes.
    population, statistic, n, level, side, scheme, B, truth, seed, timeout, compile, overrides
        As for `run`.
    expected
        The coverage that it should have. The default is the level.
    like
        Or a method whose coverage it should have, on the same samples.
    tolerance
        Coverage within this of what is expected fails at most 1 time in 1,000.
    detect
        Coverage that is off by this or more passes at most 1 time in 100.
    at_least
        Whether only too little coverage fails.

    Returns
    -------
    Seen
        What the test saw in its first cell.

    Raises
    ------
    AssertionError
        If the coverage is off.

    Examples
    --------
    >>> from covsim.testing import assert_coverage
    >>> seen = assert_coverage("t", population="normal", statistic="mean", n=10)
    >>> seen.failed
    0
    """
    options, changes = take(changes_of(overrides), _Options)
    refuse(changes, ("experiments", "precision", "exact", "out", "resume", "engine", "method"), "assert_coverage")
    name, subject = entry_of(function)
    methods = {SUBJECT: subject}
    if options.like:
        methods[REFERENCE] = entry_of(options.like)[1]
    config = with_changes({"method": methods}, changes)
    study = build(replace(config, asked=config.asked | {"method": set(methods)}))
    return workload.never_miscompiled(lambda: _tested(name, study, options))


def _tested(name: str, study: Study, options: _Options) -> Seen:
    tested = [cell for cell in study.cells if cell.labels.method == SUBJECT]
    references = [_reference_for(cell, study, options) for cell in tested]
    with study.running(), Driver(LocalEngine(1)) as driver, workload.expecting(calls_of(study)):
        test = _Test(name, study, driver, options, sum(len(cell.terms) for cell in tested))
        seen = [test.run(cell, reference) for cell, reference in zip(tested, references, strict=True)]
    return seen[0]


def _reference_for(cell: PlannedCell, study: Study, options: _Options) -> PlannedCell | None:
    """Of those in its setting, the nearest in scheme and B."""
    if not options.like:
        return None
    labels = cell.labels
    others = [one for one in study.cells if one.labels.method == REFERENCE and one.labels.setting == labels.setting]
    if not others:
        where = phrase(labels.pick("population", "statistic", "n", "level"))
        raise InputError(f"like={entry_of(options.like)[0]} does not apply to {where}.")
    return min(others, key=lambda one: (one.labels.scheme != labels.scheme, one.labels.B != labels.B))


class _Test:
    """Asks the runner for more experiments until each term is decided. `claims` share the false-alarm rate."""

    def __init__(self, name: str, study: Study, driver: Driver, options: _Options, claims: int) -> None:
        self.name = name
        self.options = options
        self.claims = claims
        self.store = Store()
        self.runner = Runner(study, self.store, driver)

    def run(self, cell: PlannedCell, reference: PlannedCell | None) -> Seen:
        options, count = self.options, 0
        while True:
            count += max(FIRST_BATCH, count // 256 * 32)
            self.runner.ensure({cell: count, reference or cell: count})
            scores = self._scores(cell, count)
            theirs = self._scores(reference, count).covered.astype(float) if reference else None
            decisions = []
            for k, hits in enumerate(scores.covered.T.astype(float)):
                expected = (options.expected or cell.labels.level) if theirs is None else theirs[:, k]
                decision = sequential.decide(
                    hits, expected, options.tolerance, options.detect, options.at_least, self.claims
                )
                if decision and not decision.passes:
                    raise AssertionError(self._message(scores, k, float(np.mean(expected))))
                decisions.append(decision)
            if all(decisions):
                return _seen(scores, 0)

    def _scores(self, cell: PlannedCell, count: int) -> Scores:
        scores = Scores(self.store.whole(cell.key, count), cell)
        scores.require_limits("assert_coverage")
        if not cell.has_truth:
            raise InputError(f"The truth is not known for {cell.labels.population}. Give it as `truth`.")
        return scores

    def _message(self, scores: Scores, k: int, expected: float) -> str:
        seen = _seen(scores, k)
        labels = scores.cell.labels
        terms = scores.cell.terms
        like = self.options.like
        error = np.sqrt(seen.coverage * (1 - seen.coverage) / seen.experiments)
        wanted = f"expected {expected:.1%}"
        if like:
            wanted = f"covsim's {entry_of(like)[0]} covers {expected:.1%} of the same samples"
        statistic = f"{labels.statistic} {terms[k]}" if len(terms) > 1 else labels.statistic
        side = "" if labels.side == "two" else f", {labels.side} limit"
        lines = [
            f"{self.name}: coverage {with_error(seen.coverage, error, 100)}% in {seen.experiments:,} experiments; "
            f"{wanted}, give or take {100 * self.options.tolerance:g} points.",
            f"{labels.population}, {statistic}, n={labels.n}, level {labels.level:g}{side}",
            f"too low {seen.too_low:.1%}, too high {seen.too_high:.1%}, failed {seen.failed:,}",
        ]
        if seen.failed:
            lines.append(f"first failure: {next(filter(None, scores['failure'][:, k]))}")
        return "\n  ".join([*lines, *simulation_notes([scores.cell])])


def _seen(scores: Scores, k: int) -> Seen:
    covered, too_low, too_high = (float(x[:, k].mean()) for x in (scores.covered, scores.too_low, scores.too_high))
    failed = int(scores.failed[:, k].sum())
    return Seen(len(scores.covered), covered, too_low, too_high, failed, scores.cell.has_simulated_truth)
