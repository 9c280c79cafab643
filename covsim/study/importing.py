"""Finding the user's function or class from its name, and the name from the object."""

import hashlib
import importlib.util
import sys
from functools import reduce
from pathlib import Path
from typing import Any

from covsim.errors import InputError, describe, unknown

_loaded: dict[str, tuple[Path, bytes]] = {}  # the modules imported from beside a study, and their text's hash


def resolve(name: str) -> Any:
    """From `module:name`, `package.module.name`, or either with a folder before the module."""
    module_name, _, attribute = name.rpartition(":" if ":" in name else ".")
    if not module_name or name.startswith("<"):
        raise InputError(f"{name!r} does not name anything that can be imported. Write module:function.")
    path = Path(module_name)
    try:
        module = _from_folder(path.parent, path.name.removesuffix(".py")) if path.is_absolute() else None
        module = module or importlib.import_module(module_name)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        where = " Its file must be beside the study, or in the current folder." * isinstance(error, ImportError)
        raise InputError(f"Cannot import {module_name} for {attribute}: {describe(error)}.{where}") from None
    try:
        return reduce(getattr, attribute.split("."), module)
    except AttributeError:
        names = [key for key, value in vars(module).items() if callable(value) and not key.startswith("_")]
        raise unknown(f"name in {module.__name__}:", attribute, names) from None


def _fingerprint(file: Path) -> bytes:
    return hashlib.blake2b(file.read_bytes()).digest() if file.is_file() else b""


def _from_folder(folder: Path, name: str) -> Any:
    """Import from `folder`, afresh if a module of that name came from elsewhere or has been edited."""
    top = name.split(".")[0]
    moved = top in _loaded and not _loaded[top][0].is_relative_to(folder)
    if moved or any(_fingerprint(file) != known for file, known in _loaded.values()):
        for stale, (file, _) in _loaded.items():
            sys.modules.pop(stale, None)
            # Python trusts compiled code whose source kept its size within the same second.
            Path(importlib.util.cache_from_source(str(file))).unlink(missing_ok=True)
        _loaded.clear()
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
    importlib.invalidate_caches()
    before = set(sys.modules)
    module = importlib.import_module(name)
    for new in set(sys.modules) - before:
        file, own = Path(getattr(sys.modules[new], "__file__", None) or "/"), folder / new.split(".")[0]
        if file.is_relative_to(own) or file == own.with_suffix(".py"):
            _loaded[new] = (file, _fingerprint(file))
    found = Path(getattr(module, "__file__", None) or "/").resolve()
    if (folder / f"{top}.py").is_file() and found != (folder / f"{top}.py").resolve():
        raise InputError(f"{folder / top}.py has the name of a module that is already imported. Rename it.")
    return module


def name_for(value: Any) -> str:
    """The name that `resolve` would find `value` by; in angle brackets where there is none."""
    module, name = getattr(value, "__module__", None), getattr(value, "__qualname__", type(value).__name__)
    found = reduce(lambda owner, part: getattr(owner, part, None), name.split("."), sys.modules.get(str(module)))
    if module in (None, "__main__") or found is not value:
        return f"<{name.replace('<', '').replace('>', '')}>"
    package = ".".join(str(module).split(".")[:2])
    if package.startswith("covsim.") and getattr(sys.modules[package], name, None) is value:
        return f"{package}.{name}"
    if module in _loaded:
        file = _loaded[module][0]
        return f"{file.parents[module.count('.') + (file.stem == '__init__')] / module}:{name}"
    return f"{module}:{name}"
