"""How an audit was run, so that it can be run again."""

import shlex
import sys
from collections.abc import Mapping
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from types import FunctionType, ModuleType

from covsim.results.manifest import library_versions
from covsim.study import privacy
from covsim.study.entries import is_sweep
from covsim.study.identity import plain
from covsim.study.overrides import Override

NOT_PART_OF_IT = ("out", "workers", "engine", "progress")


def _text(value: object, key: str = "") -> str:
    """In the command's own notation; what has no name there stands in angle brackets."""
    if isinstance(value, partial):
        value = {"call": value.func, **value.keywords}
    value = privacy.portable(plain(value), Path.cwd(), key)
    if isinstance(value, dict) and is_sweep(value):
        value = value["sweep"]
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}: {_text(item, name)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(_text(item, key) for item in value) + "]"
    return str(value).lower() if isinstance(value, bool) else str(value)


def command_of(function: object, changes: list[Override], seed: int) -> str:
    """For the terminal. A function that cannot be imported has its name in angle brackets."""
    words = [_text(function, "call")]
    for action, path, value in changes:
        if path[0] not in (*NOT_PART_OF_IT, "seed"):
            words.append(f"{action}{'.'.join(path)}={_text(value, 'call')}")
    return shlex.join(["covsim", "audit", *words, f"seed={seed}"])


@cache
def _providers() -> Mapping[str, list[str]]:
    """The distributions of each installed package, which take a second to find."""
    return metadata.packages_distributions()


def versions_behind(call: object) -> dict[str, str]:
    """covsim's own, and those of the installed packages that the function comes from, or names."""
    function = getattr(call, "func", call)
    named = [function]
    if isinstance(function, FunctionType):
        named += [function.__globals__[name] for name in function.__code__.co_names if name in function.__globals__]
    modules = {one.__name__ if isinstance(one, ModuleType) else str(getattr(one, "__module__", "")) for one in named}
    packages = {name.partition(".")[0] for name in modules} - set(sys.stdlib_module_names)
    own = {name: version for name, version in library_versions().items() if name not in ("pyarrow", "numba", "pandas")}
    providers = _providers() if packages - own.keys() else {}
    return own | {name: metadata.version(name) for package in sorted(packages) for name in providers.get(package, ())}
