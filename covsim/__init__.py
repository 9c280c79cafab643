"""covsim measures whether confidence intervals cover as often as they claim."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Resolved on first use: the libraries behind these names take over a second to import.
_HOMES = {
    "InputError": "covsim.errors",
    "Result": "covsim.api.result",
    "RunError": "covsim.errors",
    "analyse": "covsim.own_data.intervals",
    "audit": "covsim.validate.audit.auditing",
    "check": "covsim.validate.baseline",
    "export": "covsim.validate.exporting",
    "interval": "covsim.own_data.intervals",
    "load": "covsim.api.result",
    "plan": "covsim.api.planning",
    "run": "covsim.api.running",
    "score": "covsim.validate.scoring",
}
_PACKAGES = ("adapters", "contracts", "methods", "populations", "schemes", "statistics", "testing")
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    if name in _PACKAGES:
        return import_module(f"covsim.{name}")
    raise AttributeError(f"module 'covsim' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*_HOMES, *_PACKAGES]
