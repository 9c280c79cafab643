"""Compiled loops: arrays in, arrays out.

Callers write `kernels.draws.indices(...)`. The submodules load on first use, so that listing,
checking a study and closed-form methods never pay for importing numba.
"""

lazy from numba.core.dispatcher import Dispatcher

lazy from covsim.kernels import (
    algebra,
    draws,
    generator,
    kinetics,
    least_squares,
    likelihoods,
    ranked,
    reductions,
    tables,
    variates,
)

__all__ = [
    "algebra",
    "draws",
    "generator",
    "kinetics",
    "least_squares",
    "likelihoods",
    "ranked",
    "reductions",
    "tables",
    "variates",
]

DEFINED: list[Dispatcher] = []


def loaded() -> int:
    """How many versions of kernels this process has compiled, or read from disk."""
    return sum(len(dispatcher.overloads) for dispatcher in DEFINED)
