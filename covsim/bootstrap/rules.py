"""The rules that hold for every method: what fails, what shrinks to a point, and what is stored beside it."""

from collections.abc import Sequence

import numpy as np

from covsim.bootstrap.evidence import LazyEvidence
from covsim.contracts import Columns, Evidence, Floats, Incidents, Mask, Messages, Method, Outcomes
from covsim.errors import RunError

Faults = list[tuple[str, Mask]]  # reasons for failing, in their order of precedence
MESSAGES = ("failure", "warning")  # the outcomes that are text
RESERVED = frozenset({*MESSAGES, "rounding", "truth", "undefined", "bootstrap_se", "bootstrap_bias", "null_value"})


def judge(method: Method, evidence: LazyEvidence, levels: Floats) -> Outcomes:
    """A method's [L, E, K] outcomes: NaN where an experiment failed, with its `failure` and any `warning`."""
    given = method.outcomes(evidence.isolated() if method.is_users_class else evidence, levels[:, None, None].copy())
    shape = (len(levels), *evidence.estimate.shape)
    arrays = _checked(given, shape, method.kind)
    outermost = None if given.outermost is None else np.broadcast_to(given.outermost, shape)

    own_faults = list(given.reasons.items())
    if "low" not in arrays:
        own_faults.append(("every outcome is NaN", np.asarray(np.isnan(list(arrays.values())).all(axis=0))))
    else:
        own_faults += limit_faults(arrays["low"], arrays["high"], evidence.rounding)
        if method.uses_replicates and method.constant_is_point and evidence.constant.any():
            is_point, point = evidence.constant, evidence.quantile(0.0, "lower")
            arrays["low"], arrays["high"] = (np.where(is_point, point, arrays[side]) for side in ("low", "high"))
            own_faults = [(reason, mask & ~is_point) for reason, mask in own_faults]
            outermost = None if outermost is None else np.where(is_point, 0.5, outermost)

    of_statistic = evidence.fit.incidents if method.uses_statistic else Incidents()
    failure = first_reasons([*_evidence_faults(method, evidence, of_statistic), *own_faults], shape)
    if failure is not None:
        failed = failure.astype(bool)
        for values in arrays.values():
            values[failed] = np.nan
        # An exception says more than the NaN that it left behind.
        raised = {experiment: f"the statistic {text}" for experiment, text in of_statistic.failures.items()}
        _write(failure, [noted.failures for noted in given.incidents], raised)
        failure[~failed] = None
        arrays["failure"] = failure

    incidents = [of_statistic, *given.incidents]
    if any(noted.warnings for noted in incidents):
        arrays["warning"] = np.full(shape, None)
        _write(arrays["warning"], [noted.warnings for noted in given.incidents], of_statistic.warnings)
    return Outcomes(reasons=None, incidents=incidents, outermost=outermost, **arrays)


def _checked(given: object, shape: tuple[int, ...], name: str) -> Columns:
    """What a method returned, as floats of that shape."""
    if not isinstance(given, Outcomes) or not given.arrays or ("low" in given.arrays) != ("high" in given.arrays):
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


def limit_faults(low: Floats, high: Floats, rounding: Floats) -> Faults:
    """The ways in which two numbers can fail to be an interval."""
    return [("a limit is NaN", np.isnan(low) | np.isnan(high)), ("the limits are reversed", low - high > rounding)]


def first_reasons(faults: Faults, shape: tuple[int, ...]) -> Messages | None:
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
    terms, drawn = evidence.fit.statistic.terms, evidence.samples.truth
    if drawn and not set(drawn.terms).isdisjoint(terms):
        arrays["truth"] = drawn.of(terms)
    if method.uses_replicates:
        arrays["bootstrap_bias"] = evidence.bootstrap_bias
        arrays["bootstrap_se"] = evidence.bootstrap_se
        undefined = evidence.B - evidence.defined
        if undefined.any():
            arrays["undefined"] = undefined
    return arrays
