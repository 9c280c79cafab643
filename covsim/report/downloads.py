"""The files of a page's tables and passages, and links that hold them, so that the page can be sent alone."""

import base64
import io
import zipfile
from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from covsim.report import formats, latex
from covsim.report.blocks import Passage, Table

LARGE = 250_000  # bytes of text, from which it is zipped
KINDS = {  # by suffix, its name and its media type
    "pdf": ("PDF", "application/pdf"),
    "png": ("PNG", "image/png"),
    "tex": ("LaTeX", "application/x-tex"),
    "csv": ("CSV", "text/csv"),
    "md": ("Markdown", "text/markdown"),
}


class Link(NamedTuple):
    """To a file that its address holds."""

    label: str
    file: str
    address: str


def files_of(block: Table | Passage) -> dict[str, bytes]:
    """By name."""
    if isinstance(block, Passage):
        texts = {"tex": latex.escaped(block.text) + "\n", "md": formats.markdown_text(block.text) + "\n"}
    else:
        texts = {
            "tex": latex.as_latex(block),
            "csv": formats.as_csv(pd.DataFrame(block.columns)),
            "md": formats.as_markdown(block),
        }
    return {f"{block.name}.{suffix}": text.encode() for suffix, text in texts.items()}


def address_of(content: bytes, media: str) -> str:
    """A data URL."""
    return f"data:{media};base64,{base64.b64encode(content).decode()}"


def _zipped(files: Mapping[str, bytes]) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)  # with no date, so always alike
    return buffer.getvalue()


def links_to(files: Mapping[str, bytes]) -> list[Link]:
    """For one block's files. A PNG's address is left to the page, which holds that image already."""
    links = []
    for name, content in files.items():
        suffix = name.rpartition(".")[2]
        label, media = KINDS[suffix]
        if len(content) > LARGE and suffix not in ("pdf", "png"):
            links.append(Link(f"{label} (zip)", f"{name}.zip", address_of(_zipped({name: content}), "application/zip")))
        else:
            links.append(Link(label, name, "#" if suffix == "png" else address_of(content, media)))
    return links
