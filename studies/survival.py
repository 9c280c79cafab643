"""A trial with a time to an event, and three estimators of its log hazard ratio."""

import numpy as np
from scipy import optimize

from covsim.contracts import Floats


def trial(n: int, rng: np.random.Generator, shape: float = 1, effect: float = -0.5) -> dict[str, Floats]:
    """Weibull times with the cumulative hazard 0.1 t^shape exp(effect x), censored at 5 years. A coin decides x."""
    x = rng.integers(2, size=n).astype(float)
    time = (rng.exponential(size=n) / (0.1 * np.exp(effect * x))) ** (1 / shape)
    return {"time": np.minimum(time, 5), "event": (time < 5).astype(float), "x": x}


def exponential(time: Floats, event: Floats, x: Floats) -> dict[str, float]:
    """A constant hazard in each arm."""
    arms = np.array([1 - x, x])
    events = arms @ event
    control, treated = np.log(events / (arms @ time))
    return {"estimate": treated - control, "se": np.sqrt(np.sum(1 / events))}


def weibull(time: Floats, event: Floats, x: Floats) -> dict[str, float]:
    """Proportional Weibull hazards, by maximum likelihood with the arms' rates profiled out."""
    arms, logs = np.array([1 - x, x]), np.log(time)
    events = arms @ event

    def moment(shape: float, power: int) -> Floats:
        return arms @ (time**shape * logs**power) / (arms @ time**shape)

    shape = optimize.brentq(lambda s: events.sum() / s + event @ logs - events @ moment(s, 1), 0.05, 20)
    control, treated = np.log(events / (arms @ time**shape))
    means = moment(shape, 1)
    information = events.sum() / shape**2 + events @ (moment(shape, 2) - means**2)
    variance = np.sum(1 / events) + (means[1] - means[0]) ** 2 / information
    return {"estimate": treated - control, "se": np.sqrt(variance), "fitted_shape": shape}


def cox(time: Floats, event: Floats, x: Floats) -> dict[str, float]:
    """Cox's partial likelihood, for times without tied events."""
    latest_first = np.argsort(-time)
    is_event = event[latest_first] == 1
    treated, control = (np.cumsum(arm[latest_first])[is_event] for arm in (x, 1 - x))

    def expected(effect: float) -> Floats:
        return treated * np.exp(effect) / (treated * np.exp(effect) + control)

    estimate = optimize.brentq(lambda effect: event @ x - expected(effect).sum(), -10, 10)
    return {"estimate": estimate, "se": (expected(estimate) @ (1 - expected(estimate))) ** -0.5}
