"""`Result`, and `covsim.load`."""

import os
import warnings
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import fields, replace
from functools import cached_property
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd
lazy from matplotlib.figure import Figure

from covsim.api.histograms import histograms_of
from covsim.api.replay import Replay, rebuild
from covsim.contracts import UserFunction
from covsim.errors import InputError, unknown
from covsim.report import formats, output, tables
from covsim.report import study as study_report
from covsim.report.answer import Answer
from covsim.report.blocks import Block, Bullets, Page, Paragraph, Picture
from covsim.report.measure_table import Layout, layout_of
from covsim.report.view import View
from covsim.results.disk import MANIFEST, claim
from covsim.results.folder import Folder
from covsim.results.manifest import Manifest
from covsim.results.measures import mean_of
from covsim.results.rows import swept_columns
from covsim.results.store import Store
from covsim.results.stored import Stored
from covsim.runner.engines import LocalEngine
from covsim.streams import digest
from covsim.study.cell import Cell
from covsim.study.labels import Labels, shown
from covsim.study.study import Study
from covsim.usercode import name_of
lazy from covsim.report.figures.answers import answer_pictures
lazy from covsim.report.figures.gallery import pictures
lazy from covsim.study.building import build
lazy from covsim.study.config import configure
lazy from covsim.study.truth import StoredTruths


class Result(Stored):
    """A study's results: see `answer`, `summary`, `experiments`, `compare`, `table`, `replay` and `report`."""

    def __init__(self, manifest: Manifest, store: Store, study: Study | None = None, is_earlier: bool = False) -> None:
        super().__init__(manifest, store, is_earlier)
        self._study = study

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row for each cell and term, with its measures and its `verdict`."""
        return self.measured.assign(verdict=self._view.row_verdicts)

    @cached_property
    def answer(self) -> pd.DataFrame:
        """One row for each setting: what to `use`, and `why`. Unless that `holds`, it is only the nearest."""
        return self._answer.table

    def replay(self, experiment: int = 0, cell: int | None = None, **labels: str | float) -> Replay:
        """Rebuild one experiment. For a loaded result this imports and runs the study's code, as running it did.

        Parameters
        ----------
        experiment
            Its number, from 0.
        cell
            A row of `summary`.
        **labels
            Or enough of that row's labels to tell it from the others, as in `method="bca", n=25`.
        """
        chosen = self._cell(cell, labels)
        if not _is_within(experiment, chosen.experiments):
            raise InputError(f"experiment={experiment} is not valid: they run from 0 to {chosen.experiments - 1}.")
        planned = next((one for one in self.study.cells if one.key == chosen.key), None)
        if planned is None:
            raise InputError("This cell cannot be rebuilt: its data, its code or covsim's algorithm has changed.")
        # The labels and the truth are the stored ones: a loaded study takes its truths from them.
        planned = replace(planned, **{part.name: getattr(chosen, part.name) for part in fields(Cell)})
        with self.study.running():
            replay = rebuild(planned, int(experiment), self.store.outcomes(chosen.key, chosen.experiments))
        for block in self.store.blocks(chosen.key, experiment + 1):
            if block.stop == experiment + 1:
                then = block.cut(experiment, experiment + 1)
                if not replay.piece.agrees_with(then, rtol=1e-6, atol=1e3 * then["rounding"].max()):
                    stored = ", ".join(f"{name} {then.numbers(name)[0]}" for name in replay.outcomes)
                    warnings.warn(f"The stored outcomes were {stored}: the code has changed since.", stacklevel=2)
        return replay

    def _cell(self, row: int | None, labels: Mapping[str, object]) -> Cell:
        if row is not None and not _is_within(row, len(self.rows)):
            raise InputError(f"cell={row} is not a row of the summary, which has rows 0 to {len(self.rows) - 1}.")
        matches = list(self.manifest.cells) if row is None else [self.rows[row][0]]
        for name, wanted in labels.items():
            if name not in Labels._fields:
                raise unknown("key", name, [*Labels._fields, "cell", "experiment"])
            values = [getattr(cell.labels, name) for cell in matches]
            matches = [cell for cell, x in zip(matches, values, strict=True) if _is_same(wanted, x)]
            if not matches:
                raise unknown(name, str(wanted), set(map(str, values)))
        if len({cell.key for cell in matches}) > 1:
            open_ones = [name for name in Labels._fields if len({getattr(cell.labels, name) for cell in matches}) > 1]
            example = " ".join(f"{name}={value}" for name, value in matches[0].labels.pick(*open_ones).items())
            raise InputError(f"{len(matches)} cells match. Say which, as in {example}.")
        return matches[0]

    @property
    def study(self) -> Study:
        """With its components, which a loaded result builds again from its config."""
        if "scored" in self.config:
            raise InputError("These limits were computed elsewhere, so covsim cannot rebuild them.")
        if self._study is None:
            self._study = build(configure(self.config | {"measure": None}), StoredTruths(self.manifest.cells))
        return self._study

    @cached_property
    def _view(self) -> View:
        return View(self)

    @cached_property
    def _answer(self) -> Answer:
        return Answer(self._view)

    def _view_for_figures(self, only: Mapping[str, object]) -> View:
        if self._study and not self.manifest.histograms:
            with self._study.running():
                self.manifest = replace(self.manifest, histograms=histograms_of(self._study))
        return View(self, only) if only else self._view

    def table(
        self,
        measure: str | Sequence[str] | UserFunction = "coverage",
        rows: str | Sequence[str] | None = None,
        columns: str | Sequence[str] | None = None,
        **only: object,
    ) -> Layout:
        """Lay a measure out with its Monte Carlo errors. See its `to_latex`, `to_markdown` and `to_frame`.

        Parameters
        ----------
        measure
            A measure of the summary, or "failed"; several, which make an axis "measure"; or a function of your own.
        rows, columns
            Labels or swept parameters. By default the columns are the methods. Whatever else varies goes down the
            rows too, so that nothing is ever pooled.
        **only
            Values that pick the cells to show, as in `level=0.95`.
        """
        share = self.summary.failed / self.summary.experiments
        summary = self.summary.assign(failed=share, failed_mcse=np.sqrt(share * (1 - share) / self.summary.experiments))
        measures = self.measures | {"failed": replace(mean_of("failed", "failed"), as_percent=True)}
        if callable(measure):
            name = name_of(measure)
            summary = summary.assign(**self.measure(measure)[[name, f"{name}_mcse"]])
            measures, measure = {name: mean_of(name, name)}, name
        return layout_of(summary, measures, swept_columns(self.manifest.cells), measure, rows, columns, only)

    def figures(self, **only: object) -> dict[str, Figure]:
        """The report's figures by name. Keywords, such as `population="normal"`, pick the cells to show."""
        return {name: picture.draw() for name, picture in self._pictures(only).items()}

    def figure(self, name: str, **only: object) -> Figure:
        """One of `figures`."""
        pictures = self._pictures(only)
        if name not in pictures:
            raise unknown("figure for this study:", name, pictures)
        return pictures[name].draw()

    def _pictures(self, only: Mapping[str, object]) -> dict[str, Picture]:
        view = self._view_for_figures(only)
        every = [*answer_pictures(Answer(view) if only else self._answer), *pictures(view)]
        return {picture.name: picture for picture in every}

    def report(self, out: str | os.PathLike[str] | None = None, markdown: str | os.PathLike[str] | None = None) -> Path:
        """Write the report to `out`, by default the result's own folder; or as Markdown, to `markdown`."""
        if not (where := markdown or out or self.out):
            raise InputError("This result has no folder of its own. Say where the report goes, as in out='report'.")
        folder = Path(where).expanduser()
        is_own = self.out is not None and folder.resolve() == self.out.resolve()
        # Its own folder may be held by the run that is still filling it.
        with nullcontext() if is_own else claim(folder, "report"):
            output.write(folder / "summary.csv", formats.as_csv(self.summary))
            if self.manifest.solved:
                output.write(folder / "solutions.csv", formats.as_csv(pd.DataFrame(self.manifest.solved["rows"])))
            write = output.write_markdown if markdown else output.write_page
            page = study_report.page(self._view_for_figures({}), self._answer, is_own)
            LocalEngine.dismiss_idle()  # their threads would keep the figures from being drawn side by side
            write(page, folder, self._study.settings.workers if self._study else None)
        return folder / ("README.md" if markdown else "report.html")

    def bring_up_to_date(self) -> None:
        """Write the report, unless the one in the folder was made from just these results."""
        folder = cast(Folder, self.store)
        stamp = folder.path / ".reported"
        made = [folder.path / name for name in ("report.html", "summary.csv", "figures")]

        def state() -> str:
            times = [path.stat().st_mtime_ns if path.exists() else None for path in made]
            return digest(self.manifest.to_json(folder.path), sorted(folder.files), times)

        if not stamp.exists() or stamp.read_text() != state():
            self.report()
            output.write(stamp, state())

    def __repr__(self) -> str:
        return study_report.terminal(self._view, self._answer, can_replay=self._study is not None)

    def _repr_html_(self) -> str:
        view = self._view
        blocks: list[Block] = [
            *study_report.unfinished(view),
            Bullets(self._answer.sentences),
            *map(Paragraph, [*self.notes, *tables.skip_notes(self.manifest.skips)]),
            *(table.head(60, "summary") for table in tables.leading(view)),
        ]
        if incidents := tables.incidents(view, study_report.replay_call if self._study else None):
            blocks.append(incidents.head(20, "incidents"))
        return output.as_html(Page(self.config.get("title") or self.name, {"": blocks}), {}, "notebook.html")


def _is_same(wanted: object, label: object) -> bool:
    """The command gives every label as text."""
    return wanted == label or str(wanted) in (str(label), shown("", label))


def _is_within(number: object, count: int) -> bool:
    return isinstance(number, int | np.integer) and 0 <= int(number) < count


def load(out: str | os.PathLike[str]) -> Result:
    """Open stored results. None of the study's code is run.

    Parameters
    ----------
    out
        The folder of a run; or a file in its `earlier/`, for a run that a later one replaced.

    Returns
    -------
    Result

    Examples
    --------
    >>> import covsim
    >>> _ = covsim.run(population="normal", statistic="mean", method="t", n=5, experiments=100, out="results")
    >>> covsim.load("results").summary.experiments.tolist()
    [100]
    """
    path = Path(out).expanduser()
    is_earlier = path.is_file() and path.parent.name == "earlier"
    described = path if is_earlier else path / MANIFEST
    if is_earlier:
        path = path.parents[1]
    if not described.is_file():
        raise InputError(f"{path} holds no covsim results: it has no {MANIFEST}.")
    manifest, folder = Manifest.read(described), Folder(path)
    result = Result(manifest, folder, is_earlier=is_earlier)
    if not result.finished:
        lost = "".join(f" {problem}." for problem in folder.problems)
        warnings.warn(f"The run in {path} is unfinished: {result.progress:.1%} is stored.{lost}", stacklevel=2)
    return result
