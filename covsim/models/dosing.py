"""The structural models of pharmacokinetics, as the population and the statistic both name them."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from covsim import kernels
from covsim.contracts import Floats

ModelName = Literal["one_compartment", "one_compartment_ke", "transit"]
ErrorName = Literal["additive", "proportional", "combined"]

# Lee et al. (2015), sumatriptan 50 mg by mouth: litres, hours, and between-subject coefficients of variation.
SUMATRIPTAN = {"cl": 418.0, "v": 56.9, "ka": 0.62, "lag": 0.24, "ka2": 0.29, "mtt": 1.94, "f": 0.56}
SUMATRIPTAN_CV = {"cl": 0.185, "v": 0.709, "ka2": 0.246, "mtt": 0.356, "f": 0.144}


def parameters_of(model: ModelName, lag: bool) -> tuple[str, ...]:
    """The names of a model's parameters, in the order that the kernels take them."""
    if model == "transit":
        return tuple(SUMATRIPTAN)
    names = ("cl", "ke" if model == "one_compartment_ke" else "v", "ka")
    return (*names, "lag") if lag else names


def to_curve(names: Sequence[str]) -> Floats:
    """The matrix that takes the logs of these parameters to the curve's own: k, V, then the rest."""
    matrix = np.eye(len(names))
    matrix[:2, :2] = [[0, 1], [1, -1]] if "ke" in names else [[1, -1], [0, 1]]
    return matrix


def observed(
    rng: np.random.Generator, names: Sequence[str], logs: Floats, times: Floats, doses: Floats, sds: Sequence[float]
) -> Floats:
    """Concentrations with additive and proportional error, for `logs[..., size]` that broadcast with the times."""
    shape = np.broadcast_shapes(logs.shape[:-1], times.shape)
    own = np.broadcast_to(logs @ to_curve(names).T, (*shape, len(names))).reshape(-1, len(names)).copy()
    times, doses = (np.broadcast_to(x, shape).astype(float).ravel() for x in (times, doses))
    exact = kernels.kinetics.concentrations(own, times, doses).reshape(shape)
    return with_errors(rng, exact, sds)


def with_errors(rng: np.random.Generator, exact: Floats, sds: Sequence[float]) -> Floats:
    """`sds` are the additive and the proportional one."""
    return exact + np.hypot(sds[0], sds[1] * exact) * rng.standard_normal(exact.shape)
