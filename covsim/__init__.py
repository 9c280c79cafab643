"""covsim measures whether confidence intervals cover as often as they claim."""

from importlib import import_module
from typing import TYPE_CHECKING

from covsim.version import __version__

if TYPE_CHECKING:
    from covsim import adapters, contracts, methods, populations, schemes, statistics, testing
    from covsim.api.planning import plan
    from covsim.api.result import Result, load
    from covsim.api.running import run
    from covsim.errors import InputError, RunError
    from covsim.own_data.calls import analyse, interval
    from covsim.validate.audit.auditing import audit
    from covsim.validate.baseline import check
    from covsim.validate.exporting import export
    from covsim.validate.scoring import score

__all__ = [
    "InputError",
    "Result",
    "RunError",
    "analyse",
    "audit",
    "check",
    "export",
    "interval",
    "load",
    "plan",
    "run",
    "score",
]

# Resolved on first use: the libraries behind these names take over a second to import.
_HOMES = {
    "InputError": "covsim.errors",
    "Result": "covsim.api.result",
    "RunError": "covsim.errors",
    "analyse": "covsim.own_data.calls",
    "audit": "covsim.validate.audit.auditing",
    "check": "covsim.validate.baseline",
    "export": "covsim.validate.exporting",
    "interval": "covsim.own_data.calls",
    "load": "covsim.api.result",
    "plan": "covsim.api.planning",
    "run": "covsim.api.running",
    "score": "covsim.validate.scoring",
}
_PACKAGES = ("adapters", "contracts", "methods", "populations", "schemes", "statistics", "testing")

if not TYPE_CHECKING:  # a type checker would take it to allow any name

    def __getattr__(name: str) -> object:
        if name in _HOMES:
            return getattr(import_module(_HOMES[name]), name)
        if name in _PACKAGES:
            return import_module(f"covsim.{name}")
        raise AttributeError(f"module 'covsim' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*_HOMES, *_PACKAGES]
