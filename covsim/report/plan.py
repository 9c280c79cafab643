"""What `covsim plan` prints."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from covsim.report import formats, tables
from covsim.report.blocks import Table
from covsim.results.manifest import Manifest
from covsim.results.rows import rows_of
from covsim.study import privacy
from covsim.study.cell import Cell, simulation_notes
from covsim.study.labels import QUESTION, ROW
from covsim.study.study import Study
from covsim.wording import duration, number, printable


def plan_text(study: Study, seconds: float, size: int, workers: int, paths: Sequence[str]) -> str:
    """The resolved config, the cells, the notes, the `paths` of the user's statistics, and the cost."""
    manifest = Manifest.of(study)
    rows = pd.concat(rows_of(manifest), axis=1)
    columns = tables.labels(rows, [name for name in (*ROW, *QUESTION) if name in rows])
    columns["truth"] = [_truth_text(cell, value) for cell in study.cells for value in cell.truth]
    columns = {name: texts for name, texts in columns.items() if any(texts)}
    table = Table("cells", f"{len(rows):,} cells.", columns, frozenset(["n", "B", "truth"]))
    about = "At most about" if study.settings.precision else "About"
    cost = f"{about} {duration(seconds)} on {workers} core(s), and {number(size / 1e6, 2)} MB on disk."
    lines = [*simulation_notes(study.cells), *manifest.notes, *tables.skip_notes(study.skips)]
    lines += [*(privacy.scrubbed(path, study.secrets) for path in paths), cost]
    config = {key: value for key, value in study.config.items() if key != "reference"}
    parts = [
        printable(formats.as_yaml(privacy.portable(config, Path.cwd()))).rstrip(),
        formats.as_text(table.head(60, "a run's summary.csv")),
        "\n".join(formats.wrapped(line, "  ") for line in lines),
    ]
    return "\n\n".join(parts)


def _truth_text(cell: Cell, value: float | None) -> str:
    if value is None:
        return "drawn" if cell.has_drawn_truth else ""
    return number(value, 6)
