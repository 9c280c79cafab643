"""covsim measures whether confidence intervals cover as often as they claim.

The libraries behind its names take over a second to import, so each waits for its first use.
"""

from covsim.version import __version__
lazy from covsim import adapters, contracts, methods, populations, schemes, statistics, testing
lazy from covsim.api.planning import plan
lazy from covsim.api.result import Result, load
lazy from covsim.api.running import run
lazy from covsim.api.solving import solve
lazy from covsim.errors import InputError, RunError
lazy from covsim.own_data.calls import analyse, interval
lazy from covsim.populations.function import Sample
lazy from covsim.validate.audit.auditing import audit
lazy from covsim.validate.baselines.checking import check
lazy from covsim.validate.exporting import export
lazy from covsim.validate.scoring import score

__all__ = [
    "InputError",
    "Result",
    "RunError",
    "Sample",
    "analyse",
    "audit",
    "check",
    "export",
    "interval",
    "load",
    "plan",
    "run",
    "score",
    "solve",
]
