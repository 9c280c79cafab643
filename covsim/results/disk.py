"""Writing without harm: whole files only, and only in a folder that is ours and free."""

import os
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from covsim.errors import InputError, RunError
from covsim.results.manifest import Damaged, Manifest
from covsim.streams import digest
from covsim.wording import first_few

MANIFEST = "study.json"
MARK = ".covsim"  # says that the folder is ours, and carries the lock


def write_atomically(path: Path, content: str | bytes | memoryview, durable: bool = True) -> None:
    """A reader sees the old file or the whole new one, whatever happens to this process or the disk."""
    partial_file = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial_file.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial_file.replace(path)
    except OSError as error:
        raise RunError(f"Cannot write {path}: {error.strerror or error}. What was stored before is safe.") from None
    finally:
        with suppress(OSError):
            partial_file.unlink()


def write_manifest(folder: Path, manifest: Manifest) -> None:
    """Describe the run that the folder now holds."""
    write_atomically(folder / MANIFEST, manifest.to_json(folder))


@contextmanager
def claim(path: Path, purpose: str = "study") -> Iterator[None]:
    """Hold the folder for one run. It must be new, empty, or one that covsim made for the same purpose."""
    mark = path / f"{MARK}-{purpose}"
    try:
        path.mkdir(parents=True, exist_ok=True)
        others = sorted(entry.name for entry in path.iterdir() if entry.name not in (".DS_Store", "lost+found"))
        if others and not mark.exists() and not (purpose == "study" and _holds_study(path)):
            raise InputError(
                f"{path} holds other files ({first_few(others, 3)}), "
                "so covsim will not write there. Give a new or empty folder in out=."
            )
        mark.touch()
        lock = FileLock(path / f"{MARK}.lock")
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another covsim run is using {path}. Wait for it, or give another folder in out=.") from None
    except OSError as error:
        raise InputError(f"Cannot use {path} as the output folder: {error.strerror or error}.") from None
    try:
        yield
    finally:
        lock.release()


def own_folder(base: Path, is_same_job: Callable[[Path], bool]) -> Path:
    """For a job that was given no folder: `base`, or `base-2` and so on, so that no other job's output is replaced."""
    numbered = {1: base}
    for path in base.parent.iterdir() if base.parent.is_dir() else ():
        if match := re.fullmatch(rf"{re.escape(base.name)}-([0-9]+)", path.name):
            numbered[int(match[1])] = path
    used = {
        number: path
        for number, path in sorted(numbered.items())
        if path.is_file() or (path.is_dir() and any(not entry.name.startswith(".") for entry in path.iterdir()))
    }
    for path in used.values():
        with suppress(InputError, OSError):
            if is_same_job(path):
                return path
    number = next(number for number in range(1, len(used) + 2) if number not in used)
    return base if number == 1 else base.with_name(f"{base.name}-{number}")


def keep_earlier(folder: Path, manifest: Manifest) -> Path:
    """Set aside the description of a run that another replaces. Its experiments stay in the folder."""
    text = manifest.to_json(folder)
    path = folder / "earlier" / f"{digest(text)[:12]}.json"
    write_atomically(path, text)
    return path


def set_aside(path: Path, replacement: str) -> Path | None:
    """Keep a copy of a text file that is about to get other content."""
    if not path.is_file() or (content := path.read_bytes()) == replacement.encode():
        return None
    copy = path.parent / "earlier" / f"{path.stem}-{digest(content.hex())[:12]}{path.suffix}"
    write_atomically(copy, content)
    return copy


def _holds_study(path: Path) -> bool:
    """For a folder that was copied without its hidden files."""
    try:
        return (path / MANIFEST).is_file() and bool(Manifest.read(path / MANIFEST))
    except Damaged:
        return False
