"""The rules that hold for every method: what fails, what shrinks to a point, and what is stored beside it."""

from collections.abc import Sequence

import numpy as np

from covsim.bootstrap.completing import Faults, complete, open_one_end
from covsim.bootstrap.evidence import LazyEvidence
from covsim.contracts import Columns, Evidence, Incidents, Messages, Method, Outcomes, Question
from covsim.contracts.outcomes import LIMITS, STANDARD
from covsim.errors import RunError

MESSAGES = ("failure", "warning")  # the outcomes that are text
OWN_ESTIMATE = "own_estimate"  # 1 where the estimate is the method's, and not the statistic's
BACKGROUND = ("rounding", "truth", "undefined", "bootstrap_se", "bootstrap_bias", OWN_ESTIMATE)  # for measures to read
RESERVED = frozenset({*MESSAGES, *BACKGROUND, "null_value"})
NO_ESTIMATE = "the estimate is not finite, so this experiment does not count toward bias and the like"


def judge(method: Method, evidence: LazyEvidence, question: Question) -> Outcomes:
    """A method's [L, E, K] outcomes: NaN where an experiment failed, with its `failure` and any `warning`."""
    given = method.answer(evidence.isolated() if method.is_users_class else evidence, question)
    shape = (len(question.levels), *evidence.estimate.shape)
    arrays = _checked(given, shape, method.kind)
    outermost = None if given.outermost is None else np.broadcast_to(given.outermost, shape)
    if question.side != "two" and not method.knows_side:
        arrays.pop("p", None)

    centre = evidence.estimate if method.uses_statistic else None
    own_faults = [*given.reasons.items(), *complete(arrays, given.absent, question, evidence.rounding, centre)]
    if arrays.keys().isdisjoint(STANDARD):
        own_faults.append(("every outcome is NaN", np.isnan([np.full(shape, np.nan), *arrays.values()]).all(axis=0)))
    if "low" in arrays and method.uses_replicates and method.constant_is_point and evidence.constant.any():
        is_point, point = evidence.constant, evidence.quantile(0.0, "lower")
        arrays |= {name: np.where(is_point, point, arrays[name]) for name in LIMITS}
        open_one_end(arrays, question.side, is_point)
        own_faults = [(reason, mask & ~is_point) for reason, mask in own_faults]
        outermost = None if outermost is None else np.where(is_point, 0.5, outermost)
    if "estimate" in arrays:
        arrays[OWN_ESTIMATE] = np.where(given.absent.get("estimate", False), np.nan, np.ones(shape))

    of_statistic = evidence.fit.incidents if method.uses_statistic else Incidents()
    failure = failing(arrays, [*_evidence_faults(method, evidence, of_statistic), *own_faults], shape)
    if failure is not None:
        failed = failure.astype(bool)
        # An exception says more than the NaN that it left behind.
        raised = {experiment: f"the statistic {text}" for experiment, text in of_statistic.failures.items()}
        _write(failure, [noted.failures for noted in given.incidents], raised)
        failure[~failed] = None

    incidents = [of_statistic, *given.incidents]
    warn_of_lost_estimates(arrays)
    if any(noted.warnings for noted in incidents):
        arrays.setdefault("warning", np.full(shape, None))
        _write(arrays["warning"], [noted.warnings for noted in given.incidents], of_statistic.warnings)
    judged = Outcomes(incidents=incidents, outermost=outermost)
    judged.arrays = arrays
    return judged


def failing(arrays: Columns, faults: Faults, shape: tuple[int, ...]) -> Messages | None:
    """Turn the outcomes to NaN wherever there is a fault, and add their `failure`. None if there is no fault."""
    failure = _first_reasons(faults, shape)
    if failure is not None:
        failed = failure.astype(bool)
        for values in arrays.values():
            values[failed] = np.nan
        arrays["failure"] = failure
    return failure


def warn_of_lost_estimates(arrays: Columns) -> None:
    """Limits or a p-value may be sound where the estimate is not, as for an odds ratio with an empty cell."""
    if OWN_ESTIMATE in arrays:
        is_lost = (arrays[OWN_ESTIMATE] == 1) & ~np.isfinite(arrays["estimate"])
        if is_lost.any():
            arrays["warning"] = np.where(is_lost, NO_ESTIMATE, np.array(None))


def _checked(given: object, shape: tuple[int, ...], name: str) -> Columns:
    """What a method returned, as floats of that shape."""
    if not isinstance(given, Outcomes) or ("low" in given.arrays) != ("high" in given.arrays):
        raise RunError(f"The method {name} must return `Limits(low, high)`, or `Outcomes` with both limits or neither.")
    if taken := RESERVED & given.arrays.keys():
        raise RunError(f"The method {name} has an outcome called {min(taken)!r}, which covsim needs. Rename it.")
    arrays: Columns = {}
    for outcome, values in given.arrays.items():
        try:
            arrays[outcome] = np.broadcast_to(values, shape).astype(float)
        except TypeError, ValueError:
            raise RunError(
                f"The outcome {outcome!r} of the method {name} must be numbers that broadcast to [levels, experiments, "
                f"terms], here {list(shape)}. It has the shape {list(np.shape(values))}."
            ) from None
    return arrays


def _first_reasons(faults: Faults, shape: tuple[int, ...]) -> Messages | None:
    """For each place, the first of the faults that it has; None if no place has any."""
    present = [(reason, mask) for reason, mask in faults if np.any(mask)]
    if not present:
        return None
    reasons = np.full(shape, None)
    for reason, mask in reversed(present):
        reasons[np.broadcast_to(mask, shape)] = reason
    return reasons


def _evidence_faults(method: Method, evidence: Evidence, of_statistic: Incidents) -> Faults:
    """What leaves the method nothing sound to work on."""
    faults: Faults = []
    if method.uses_statistic:
        causes = evidence.fit.statistic.undefined_when
        reason = f"the estimate is undefined: {causes}" if causes else "the estimate is undefined"
        faults.append((reason, ~np.isfinite(evidence.estimate)))
    if method.uses_scheme:
        for experiment, reason in of_statistic.unfinished.items():
            is_that_one = np.arange(len(evidence.estimate))[:, None] == experiment
            faults.append((f"the statistic {reason} on a resample", is_that_one))
    if method.uses_replicates:
        faults += evidence.fit.beyond(evidence.scheme).items()
        faults.append(("fewer than half of the replicates are defined", 2 * evidence.defined < evidence.B))
    return faults


def _write(messages: Messages, by_level: Sequence[dict[int, str]], at_all_levels: dict[int, str]) -> None:
    for level, by_experiment in enumerate(by_level):
        for experiment, message in by_experiment.items():
            messages[level, experiment] = message
    for experiment, message in at_all_levels.items():
        messages[:, experiment] = message


def background(method: Method, evidence: Evidence) -> Columns:
    """The [E, K] arrays that are stored with a method's outcomes, unless it gives its own under the same name."""
    estimate = evidence.estimate if method.uses_statistic else np.full(evidence.estimate.shape, np.nan)
    arrays = {"estimate": estimate, "rounding": evidence.rounding}
    if method.uses_replicates:
        arrays["bootstrap_bias"] = evidence.bootstrap_bias
        arrays["bootstrap_se"] = evidence.bootstrap_se
        undefined = evidence.B - evidence.defined
        if undefined.any():
            arrays["undefined"] = undefined
    return arrays
