"""Finding the user's function or class from its name, and the name from the object."""

import hashlib
import importlib.util
import os
import py_compile
import sys
import sysconfig
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from covsim.errors import InputError, describe, unknown

_loaded: dict[str, tuple[Path, bytes]] = {}  # the modules imported from beside a study, and their text's hash
_folders: ContextVar[list[str] | None] = ContextVar("folders", default=None)  # that this thread has put on the path
_on_path: Counter[str] = Counter()  # for each such folder, how many threads need it
_lock = threading.RLock()


@contextmanager
def importable(folders: Iterable[str] = ()) -> Iterator[list[str]]:
    """Keep these folders on `sys.path`, and any that `resolve` imports from, until the outermost such block ends.

    User code may import its neighbours at any time, and workers inherit the path. Yields the folders so far.
    """
    outer = _folders.get()
    added = [] if outer is None else outer
    token = _folders.set(added)
    try:
        for folder in folders:
            _put_on_path(folder, added)
        yield added
    finally:
        _folders.reset(token)
        if outer is None:
            with _lock:
                for folder in added:
                    _on_path[folder] -= 1
                    if not _on_path[folder]:
                        with suppress(ValueError):
                            sys.path.remove(folder)


def _put_on_path(folder: str, added: list[str]) -> None:
    with _lock:
        if _on_path[folder] and folder in sys.path:
            sys.path.remove(folder)
        sys.path.insert(0, folder)
        if folder not in added:
            added.append(folder)
            _on_path[folder] += 1


def code_fingerprint() -> str:
    """A hash of the user's modules that were imported from beside a study, helpers included."""
    return hashlib.blake2b(b"".join(sorted(known for _, known in _loaded.values())), digest_size=16).hexdigest()


def is_installed(file: str) -> bool:
    """Whether a module's file belongs to Python or to an installed library."""
    places = tuple(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib"))
    return file.startswith(places) or not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)


def resolve(name: str) -> Any:
    """From `module:name`, `package.module.name`, or either with a folder before the module."""
    module_name, _, attribute = name.rpartition(":" if ":" in name else ".")
    if not module_name or name.startswith("<"):
        raise InputError(f"{name!r} does not name anything that can be imported. Write module:function.")
    path = Path(module_name)
    try:
        if path.is_absolute():
            folder = path.parent.resolve() if os.pardir in path.parts else path.parent
            with importable([str(folder)]):
                module = _from_folder(folder, path.name.removesuffix(".py"))
        else:
            module = importlib.import_module(module_name)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        message = f"Cannot import {module_name} for {attribute}: {describe(error)}."
        if isinstance(error, ImportError):
            message += " Its file must be beside the study, or in the current folder."
        raise InputError(message) from None
    try:
        return reduce(getattr, attribute.split("."), module)
    except AttributeError:
        names = [key for key, value in vars(module).items() if callable(value) and not key.startswith("_")]
        raise unknown(f"name in {module.__name__}:", attribute, names) from None


def _fingerprint(file: Path) -> bytes:
    return hashlib.blake2b(file.read_bytes()).digest() if file.is_file() else b""


def _from_folder(folder: Path, name: str) -> ModuleType:
    """Import from `folder`, afresh if a module of that name came from elsewhere or has been edited."""
    top = name.split(".")[0]
    moved = top in _loaded and not _loaded[top][0].is_relative_to(folder)
    if moved or any(_fingerprint(file) != known for file, known in _loaded.values()):
        for stale, (file, known) in _loaded.items():
            sys.modules.pop(stale, None)
            # Python trusts compiled code whose source kept its size within the same second.
            if _fingerprint(file) != known and os.path.exists(importlib.util.cache_from_source(str(file))):
                with suppress(OSError):
                    py_compile.compile(str(file), quiet=2)
        _loaded.clear()
    importlib.invalidate_caches()
    before = set(sys.modules)
    module = importlib.import_module(name)
    for new in set(sys.modules) - before:
        file = Path(getattr(sys.modules[new], "__file__", None) or "/")
        own = folder / new.split(".")[0]
        if file.is_relative_to(own) or file == own.with_suffix(".py"):
            _loaded[new] = (file, _fingerprint(file))
    found = Path(getattr(module, "__file__", None) or "/").resolve()
    if (folder / f"{top}.py").is_file() and found != (folder / f"{top}.py").resolve():
        raise InputError(f"{folder / top}.py has the name of a module that is already imported. Rename it.")
    return module


def name_for(value: object) -> str:
    """The name that `resolve` would find `value` by; in angle brackets where there is none."""
    module = getattr(value, "__module__", None)
    name = getattr(value, "__qualname__", type(value).__name__)
    found = reduce(lambda owner, part: getattr(owner, part, None), name.split("."), sys.modules.get(str(module)))
    if module in (None, "__main__") or found is not value:
        return f"<{name.replace('<', '').replace('>', '')}>"
    package = ".".join(str(module).split(".")[:2])
    if package.startswith("covsim.") and getattr(sys.modules[package], name, None) is value:
        return f"{package}.{name}"
    file = Path(getattr(sys.modules[str(module)], "__file__", None) or "")
    if file.is_absolute() and file.suffix == ".py" and not (package.startswith("covsim.") or is_installed(str(file))):
        depth = str(module).count(".")
        folder = file.parents[depth + 1 if file.stem == "__init__" else depth]
        return f"{folder / str(module)}:{name}"
    return f"{module}:{name}"
