"""From pictures to the bytes of image files, on several cores where that is cheap to arrange."""

import io
import multiprocessing
import os
import warnings
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

lazy import matplotlib

from covsim.errors import own_warning_filters
from covsim.report.blocks import Picture
from covsim.runner.engines import can_fork, serve_driver, usable_cores

DPI = 130
# No dates, so that the same results give the same bytes.
_OPTIONS: dict[str, Any] = {"png": {"pil_kwargs": {"compress_level": 3}}, "pdf": {"metadata": {"CreationDate": None}}}
_inherited: list[Picture] = []  # in a forked process


def _files(picture: Picture, kinds: Sequence[str]) -> dict[str, bytes]:
    figure, files = picture.draw(), {}
    with own_warning_filters(), matplotlib.rc_context({"savefig.bbox": None}):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for kind in kinds:
            figure.savefig(buffer := io.BytesIO(), format=kind, dpi=DPI, **_OPTIONS[kind])
            files[f"{picture.name}.{kind}"] = buffer.getvalue()
    return files


def _inherit(pictures: list[Picture], driver: int) -> None:
    serve_driver(driver)
    _inherited[:] = pictures


def _inherited_files(number: int, kinds: Sequence[str]) -> dict[str, bytes]:
    return _files(_inherited[number], kinds)


def image_files(pictures: list[Picture], kinds: Sequence[str], workers: int | None) -> dict[str, bytes]:
    """By file name. A new process would import for longer than it drew, so only forked ones are worth having."""
    count = min(workers or usable_cores(), len(pictures))
    if count < 2 or not can_fork():
        parts = [_files(picture, kinds) for picture in pictures]
    else:
        pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _inherit, (pictures, os.getpid()))
        try:
            with own_warning_filters():
                warnings.filterwarnings("ignore", "This process .* is multi-threaded")
                parts = list(pool.map(_inherited_files, range(len(pictures)), [kinds] * len(pictures)))
        finally:
            pool.shutdown(cancel_futures=True)
    return {name: content for part in parts for name, content in part.items()}
