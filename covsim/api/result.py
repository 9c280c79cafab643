"""`Result`, and `covsim.load`."""

from __future__ import annotations

import os
import warnings
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from covsim.api import histograms as portraits
from covsim.api.replay import Replay, rebuild
from covsim.errors import InputError, unknown
from covsim.report import formats, output, tables
from covsim.report import study as study_report
from covsim.report.blocks import Block, Bullets, Page, Paragraph
from covsim.report.findings import Findings
from covsim.report.view import View
from covsim.results.disk import MANIFEST, claim
from covsim.results.folder import Folder
from covsim.results.manifest import Manifest
from covsim.results.store import Store
from covsim.results.stored import Stored
from covsim.streams import digest
from covsim.study.study import Series, Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Result(Stored):
    """A study's results. See `summary`, `experiments`, `compare`, `replay` and `report`."""

    def __init__(self, manifest: Manifest, store: Store, study: Study | None = None) -> None:
        super().__init__(manifest, store)
        self._study = study

    def replay(self, experiment: int = 0, cell: int | None = None, **labels: Any) -> Replay:
        """Rebuild one experiment of a cell, given as its row in `summary` or by enough of its labels.

        For a loaded result this imports and runs the study's code, as running it did.
        """
        if cell is not None and not (isinstance(cell, int | np.integer) and 0 <= cell < len(self.cell_series)):
            raise InputError(
                f"cell={cell} is not a row of the summary, which has rows 0 to {len(self.cell_series) - 1}."
            )
        matches = self.manifest.series if cell is None else [self.cell_series[cell][0]]
        for name, value in labels.items():
            if name not in matches[0].labels:
                raise unknown("key", name, [*matches[0].labels, "cell", "experiment"])
            choices = {str(series.labels[name]) for series in matches}
            if not (matches := [s for s in matches if value == s.labels[name] or str(value) == str(s.labels[name])]):
                raise unknown(name, str(value), choices)
        if len({series.key for series in matches}) > 1:
            open_ones = [name for name in matches[0].labels if len({s.labels[name] for s in matches}) > 1]
            example = " ".join(f"{name}={matches[0].labels[name]}" for name in open_ones)
            raise InputError(f"{len(matches)} cells match. Say which, as in {example}.")
        if not (isinstance(experiment, int | np.integer) and 0 <= experiment < matches[0].experiments):
            raise InputError(f"experiment={experiment} is not valid: they run from 0 to {matches[0].experiments - 1}.")
        return self.replay_series(matches[0], int(experiment))

    def replay_series(self, series: Series, experiment: int) -> Replay:
        source = self.study.sources_by_key().get(series.key)
        if source is None:
            raise InputError("This cell cannot be rebuilt: its data, its code or covsim's algorithm has changed.")
        with self.study.running():
            replay = rebuild(source, series, experiment)
        for block in self.store.blocks(series.key, experiment + 1):
            if block.stop == experiment + 1:
                then, now = np.array([block.low[-1], block.high[-1]]).ravel(), np.ravel([replay.low, replay.high])
                if not np.allclose(now, then, rtol=1e-6, atol=1e3 * block.rounding[-1].max(), equal_nan=True):
                    warnings.warn(f"The stored limits were {then}: the code has changed since.", stacklevel=3)
        return replay

    @property
    def study(self) -> Study:
        if "scored" in self.config:
            raise InputError("These limits were computed elsewhere, so covsim cannot rebuild them.")
        if self._study is None:
            from covsim.api.resuming import rename
            from covsim.study.building import build
            from covsim.study.config import configure
            from covsim.study.truth import NoTruths

            self._study = build(configure(self.config), NoTruths(None))
            rename(self._study, self.manifest.editions)
        return self._study

    @cached_property
    def _view(self) -> View:
        return View(self)

    def _portrayed(self, **only: Any) -> View:
        if self._study and not self.manifest.portraits:
            with self._study.running():
                self.manifest.portraits = portraits.take(self._study)
        return View(self, **only) if only else self._view

    def figures(self, **only: Any) -> dict[str, Figure]:
        """The report's figures by name. Keywords, such as `population="normal"`, pick the cells to show."""
        return {name: draw() for name, draw in self._drawings(only).items()}

    def figure(self, name: str, **only: Any) -> Figure:
        """One of `figures`."""
        drawings = self._drawings(only)
        if name not in drawings:
            raise unknown("figure for this study:", name, drawings)
        return drawings[name]()

    def _drawings(self, only: dict[str, Any]) -> dict[str, Any]:
        from covsim.report.figures.gallery import pictures

        return {picture.name: picture.draw for picture in pictures(self._portrayed(**only))}

    def report(self, out: str | os.PathLike[str] | None = None, markdown: str | os.PathLike[str] | None = None) -> Path:
        """Write the report to `out`, by default the result's own folder; or as Markdown, to `markdown`."""
        if not (where := markdown or out or self.out):
            raise InputError("This result has no folder of its own. Say where the report goes, as in out='report'.")
        folder = Path(where).expanduser()
        is_own = self.out is not None and folder.resolve() == self.out.resolve()
        # Its own folder may be held by the run that is still filling it.
        with nullcontext() if is_own else claim(folder, "report"):
            output.write(folder / "summary.csv", formats.as_csv(self.summary))
            write = output.write_markdown if markdown else output.write_page
            write(
                study_report.page(self._portrayed(), is_own),
                folder,
                self._study.settings.workers if self._study else None,
            )
        return folder / ("README.md" if markdown else "report.html")

    def bring_up_to_date(self) -> None:
        """Write the report, unless the one in the folder was made from just these results."""
        assert self.out and isinstance(self.store, Folder)
        stamp, made = self.out / ".reported", [self.out / name for name in ("report.html", "summary.csv", "figures")]

        def state() -> str:
            times = [path.stat().st_mtime_ns if path.exists() else None for path in made]
            return digest(self.manifest.to_json(stamp.parent), sorted(self.store.files), times)  # type: ignore[attr-defined]

        if not stamp.exists() or stamp.read_text() != state():
            self.report()
            output.write(stamp, state())

    def __repr__(self) -> str:
        return study_report.terminal(self._view, can_replay=self._study is not None)

    def _repr_html_(self) -> str:
        view = self._view
        blocks: list[Block] = [
            *study_report.unfinished(view),
            Bullets(Findings(view).sentences()),
            *map(Paragraph, self.notes),
            tables.main(view).head(60, "summary"),
        ]
        return output.as_html(Page(self.config.get("title") or self.name, {"": blocks}), {}, "notebook.html")


def load(out: str | os.PathLike[str]) -> Result:
    """The `Result` that a run stored in the folder `out`, or that a file in its `earlier/` describes."""
    path = Path(out).expanduser()
    path, described = (
        (path.parents[1], path) if path.is_file() and path.parent.name == "earlier" else (path, path / MANIFEST)
    )
    if not described.is_file():
        raise InputError(f"{path} holds no covsim results: it has no {MANIFEST}.")
    manifest, folder = Manifest.read(described), Folder(path)
    result = Result(manifest, folder)
    result.is_earlier = described.parent != path
    if not result.finished:
        lost = "".join(f" {problem}." for problem in folder.problems)
        warnings.warn(f"The run in {path} is unfinished: {result.progress:.1%} is stored.{lost}", stacklevel=2)
    return result
