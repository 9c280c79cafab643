"""Tables as CSV, Markdown and terminal text. In each, a label stays text."""

import re
import shutil
import textwrap

import pandas as pd
import yaml
from rich.cells import cell_len

from covsim.report.blocks import Table
from covsim.study.privacy import with_texts_changed
from covsim.wording import printable

_NUMBER = re.compile(r"[-+]?(\d[\d,]*\.?\d*|inf)( \([\d.]+\))?(e[-+]?\d+)?")


def one_line(text: object) -> str:
    """Without line breaks or control characters."""
    return " ".join(printable(text).split())


def _no_formula(text: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    risky = isinstance(text, str) and text.lstrip()[:1] in tuple("=+-@") and not _NUMBER.fullmatch(text)
    return f"'{text}" if risky else text


def as_csv(frame: pd.DataFrame) -> str:
    """With every digit."""
    texts = {name: frame[name].map(_no_formula) for name in frame if frame[name].dtype.kind not in "biuf"}
    return frame.assign(**texts).rename(columns=_no_formula).to_csv(index=False, lineterminator="\n")


def markdown_text(text: str) -> str:
    """Escaped, so that none of it marks anything up."""
    # An underscore inside a word marks nothing, so names stay readable in the source.
    escaped = re.sub(r"[\\`*\[\]<>|$&~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", one_line(text))
    return re.sub(r"^(\d*)([#=+]|-(?!\d)|[.)](?= ))", r"\1\\\2", escaped)


def as_markdown(table: Table) -> str:
    """Its caption, and a pipe table."""
    rule = ["---:" if name in table.numeric else "---" for name in table.columns]
    head, *body = ([markdown_text(cell) for cell in row] for row in (table.columns, *table.rows))
    lines = [f"| {' | '.join(row)} |" for row in (head, rule, *body)]
    return "\n".join([markdown_text(table.caption), "", *lines, ""])


def as_yaml(config: object) -> str:
    """Hydra would take `${` for a reference, so it is escaped; but one to the environment is meant as such."""
    escaped = with_texts_changed(config, lambda text, key: text.replace("${", r"\${"))
    return yaml.safe_dump(escaped, sort_keys=False, allow_unicode=True, default_flow_style=None, width=100)


def wrapped(text: str, indent: str = "") -> str:
    """To the terminal's width, with `indent` before all lines but the first."""
    width = min(shutil.get_terminal_size((110, 0)).columns, 110)
    return textwrap.fill(
        one_line(text), width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def as_text(table: Table) -> str:
    """Aligned columns that are never cut short or wrapped: a number must not lose its digits."""
    columns = []
    for name, cells in table.columns.items():
        texts = [one_line(cell) for cell in (name, *cells)]
        width = max(map(cell_len, texts))
        padding = [" " * (width - cell_len(text)) for text in texts]
        padded = [pad + text if name in table.numeric else text + pad for text, pad in zip(texts, padding, strict=True)]
        columns.append([padded[0], "-" * width, *padded[1:]])
    return "\n".join([wrapped(table.caption), "", *("  ".join(row).rstrip() for row in zip(*columns, strict=True))])
