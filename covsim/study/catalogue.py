"""The built-in components and shipped studies, as `conf/` and `studies/` declare them."""

from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

GROUPS = ("population", "statistic", "scheme", "method")


def folder(package: str) -> Path:
    """Where `conf` or `studies` is installed."""
    return Path(str(files(f"covsim.{package}")))


@cache
def built_in_names(group: str) -> tuple[str, ...]:
    """The names of one group's components."""
    return tuple(sorted(path.stem for path in (folder("conf") / group).glob("*.yaml")))


@cache
def built_in(group: str, name: str) -> dict[str, Any]:
    """A component's entry."""
    return yaml.safe_load((folder("conf") / group / f"{name}.yaml").read_bytes())[name]


def shipped_studies() -> dict[str, Path]:
    """Each one's file, by name."""
    return {path.stem: path for path in sorted(folder("studies").glob("*.yaml"))}
