"""`assert_coverage`: coverage as a unit test."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from covsim.errors import InputError
from covsim.report.view import phrase
from covsim.results.measures import Scores
from covsim.runner.engines import one_blas_thread
from covsim.runner.evaluation import run_task
from covsim.runner.piece import Piece
from covsim.study.building import build
from covsim.study.config import changes_of, refuse, take, with_changes
from covsim.study.settings import Checked
from covsim.study.study import Series, Source, simulation_notes
from covsim.validate import sequential
from covsim.validate.subject import REFERENCE, SUBJECT, entry_of
from covsim.wording import with_error

FIRST_BATCH = 32


class _Options(Checked):
    expected: float | None = Field(None, gt=0, lt=1)
    like: Any = None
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
class Outcome:
    """What the test saw. Because it stops early, these shares are rough and not unbiased."""

    experiments: int
    coverage: float
    too_low: float
    too_high: float
    failed: int
    truth_simulated: bool


def assert_coverage(
    function: Any,
    *,
    population: Any,
    statistic: Any,
    n: int,
    level: float = 0.95,
    expected: float | None = None,
    like: Any = None,
    tolerance: float = 0.01,
    detect: float = 0.03,
    at_least: bool = False,
    B: int | None = None,
    truth: Any = None,
    seed: int = 1,
    overrides: Iterable[str] = (),
    **keys: Any,
) -> Outcome:
    """Raise AssertionError unless `function` covers as often as `expected`, the level, or covsim's `like`.

    Coverage within `tolerance` of that fails at most 1 time in 1,000. Coverage off by `detect` or more
    passes at most 1 time in 100. With `at_least`, only too little coverage fails.
    """
    __tracebackhide__ = True
    own = {"expected": expected, "like": like, "tolerance": tolerance, "detect": detect, "at_least": at_least}
    given = {
        "population": population,
        "statistic": statistic,
        "n": n,
        "level": level,
        "B": B,
        "truth": truth,
        "seed": seed,
    }
    options, changes = take(changes_of(overrides, own | given | keys), _Options)
    refuse(changes, ("experiments", "precision", "exact", "out", "resume", "engine", "method"), "assert_coverage")
    name, subject = entry_of(function)
    methods = {SUBJECT: subject} | ({REFERENCE: entry_of(options.like)[1]} if options.like else {})
    config = with_changes({"method": methods}, changes)
    config.asked["method"] = set(methods)
    study = build(config)
    tested = [series for series in study.series if series.labels["method"] == SUBJECT]
    outcomes = []
    for series in tested:
        source = study.sources_by_key()[series.key]
        same = ("population", "statistic", "n", "level")
        others = [s for s in study.series if s not in tested and all(s.labels[k] == series.labels[k] for k in same)]
        if options.like and not others:
            raise InputError(
                f"like={entry_of(options.like)[0]} does not apply to {phrase({k: series.labels[k] for k in same})}."
            )
        others.sort(key=lambda other: [other.labels[k] != series.labels[k] for k in ("scheme", "B")])
        with study.running():
            outcomes.append(_test(name, source, [series, *others[:1]], options, sum(len(s.terms) for s in tested)))
    return outcomes[0]


def _test(name: str, source: Source, pair: list[Series], options: _Options, cells: int) -> Outcome:
    __tracebackhide__ = True
    series, parts, done = pair[0], list[list[Piece]](), 0
    while True:
        batch = range(done, done + max(FIRST_BATCH, done // 256 * 32))
        with one_blas_thread():
            pieces = {piece.key: piece for piece in run_task(source, list({s.key for s in pair}), batch)[0]}
        parts, done = [*parts, [pieces[one.key] for one in pair]], batch.stop
        scores = [Scores(Piece.join(own), one) for own, one in zip(zip(*parts, strict=True), pair, strict=True)]
        hits = [one.covered.astype(float).T for one in scores]
        expected: Any = hits[1] if len(pair) > 1 else [options.expected or series.labels["level"]] * len(hits[0])
        rule = (options.tolerance, options.detect, options.at_least, cells)
        decisions = [sequential.decide(own, due, *rule) for own, due in zip(hits[0], expected, strict=True)]
        for k, decision in enumerate(decisions):
            if decision and not decision[0]:
                raise AssertionError(_message(name, scores[0], k, float(np.mean(expected[k])), options))
        if all(decisions):
            return _outcome(scores[0], 0)


def _outcome(scores: Scores, k: int) -> Outcome:
    covered, too_low, too_high = (float(x[:, k].mean()) for x in (scores.covered, scores.too_low, scores.too_high))
    failed = int(scores.failed[:, k].sum())
    return Outcome(len(scores.covered), covered, too_low, too_high, failed, scores.series.has_simulated_truth)


def _message(name: str, scores: Scores, k: int, expected: float, options: _Options) -> str:
    seen, labels, terms = _outcome(scores, k), scores.series.labels, scores.series.terms
    error = np.sqrt(seen.coverage * (1 - seen.coverage) / seen.experiments)
    wanted = (
        f"covsim's {entry_of(options.like)[0]} covers {expected:.1%} of the same samples"
        if options.like
        else f"expected {expected:.1%}"
    )
    term = f" {terms[k]}" * (len(terms) > 1)
    lines = [
        f"{name}: coverage {with_error(seen.coverage, error, 100)}% in {seen.experiments:,} experiments; "
        f"{wanted}, give or take {100 * options.tolerance:g} points.",
        f"  {labels['population']}, {labels['statistic']}{term}, n={labels['n']}, level {labels['level']:g}",
        f"  too low {seen.too_low:.1%}, too high {seen.too_high:.1%}, failed {seen.failed:,}",
    ]
    if seen.failed and scores.piece.failure is not None:
        lines.append(f"  first failure: {next(filter(None, scores.piece.failure[:, k]))}")
    return "\n".join([*lines, *(f"  {note}" for note in simulation_notes([scores.series]))])
