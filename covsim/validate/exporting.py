"""`covsim.export`: a study's samples, for intervals computed in another language."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from covsim.api.keywords import (
    Axis,
    Components,
    GivenTruth,
    Number,
    PathLike,
    Populations,
    Scenarios,
    StudyLike,
    Whole,
    keywords_as_overrides,
)
from covsim.errors import InputError
from covsim.report import formats
from covsim.report.output import write
from covsim.results.disk import claim, own_folder, write_atomically
from covsim.results.manifest import Manifest
from covsim.streams import digest
from covsim.study.building import build
from covsim.study.cell import simulation_notes
from covsim.study.config import changes_of, take, with_changes
from covsim.study.identity import fingerprint, plain
from covsim.study.overrides import Words, from_keywords
from covsim.study.settings import Checked
from covsim.study.sources import Source
from covsim.study.study import Study

DESIGN = "design.json"
MOST_ROWS = 10**8
LEAST_NUMBER = MOST_ROWS  # of a sample
IDS = ("sample", "population", "n", "experiment")


class _Export(Checked):
    format: Literal["csv", "parquet"] = "csv"
    out: str | None = None


def _placeholder(estimate: float, level: float) -> tuple[float, float]:
    """Stands in for the method that will run elsewhere."""
    return estimate, estimate


def _estimator(sample: object) -> dict[str, float]:
    """Likewise, in a study without a statistic."""
    return {"estimate": 0.0}


class _Numbered(NamedTuple):
    """The samples of one population and n, and the number of the first."""

    source: Source
    label: str
    first: int
    experiments: int


@keywords_as_overrides
def export(
    study: StudyLike | None = None,
    *,
    population: Populations | None = None,
    statistic: Components | None = None,
    n: Axis | None = None,
    level: Axis | None = None,
    experiments: Number | None = None,
    seed: Whole | None = None,
    truth: GivenTruth | None = None,
    scenarios: Scenarios | None = None,
    name: str | None = None,
    out: PathLike | None = None,
    format: Literal["csv", "parquet"] | None = None,
    overrides: Iterable[str] = (),
) -> Path:
    """Write a study's samples, the very ones that `run` sees, as one long table; and their truths.

    Parameters
    ----------
    study
        A shipped study's name, a YAML file, a mapping or a DictConfig. Its methods do not matter.
    population, statistic, n, level, experiments, seed, truth, scenarios, name, overrides
        As for `run`.
    out
        The folder. The default is `outputs/<name>_samples`.
    format
        Of the table. The default is "csv".

    Returns
    -------
    pathlib.Path
        The table's file. Limits that were computed from it go to `score`.

    Examples
    --------
    >>> import covsim
    >>> covsim.export(population="normal", statistic="mean", n=10, experiments=100, out="samples").name
    'samples.csv'
    """
    path, notes = write_samples(study, overrides)
    for note in notes:
        warnings.warn(note, stacklevel=3)
    return path


def write_samples(study: object, words: Words) -> tuple[Path, list[str]]:
    """The file of samples, and what the user should know about their truths."""
    options, changes = take(changes_of(words), _Export)
    changes = [change for change in changes if change.path[0] != "method"]
    config = with_changes(study, [*changes, *from_keywords({"method": _placeholder, "exact": False})])
    if not all(scenario.components["statistic"] for scenario in config.scenarios.values()):
        config = with_changes(study, [*changes, *from_keywords({"method": _estimator, "exact": False})])
    built = build(replace(config, asked={key: values for key, values in config.asked.items() if key != "scheme"}))
    if any(cell.has_drawn_truth for cell in built.cells):
        raise InputError(
            "export needs one truth for each cell, and this population draws a new one in every experiment."
        )
    if any(cell.labels.n is None for cell in built.cells):
        raise InputError("export needs a population that takes n, by which its samples are told apart.")
    with built.running():
        return _write(built, options), simulation_notes(built.cells)


def _write(study: Study, options: _Export) -> Path:
    sources = _numbered(study)
    firsts = {f"{label}\t{source.n}": [first, count] for source, label, first, count in sources}
    design = Manifest(study.config | {"samples": firsts}, study.cells)

    def holds_the_same(folder: Path) -> bool:
        before = Manifest.read(folder / DESIGN)
        old, new = ([(cell.labels, cell.truth) for cell in cells] for cells in (before.cells, study.cells))
        return before.config["samples"] == firsts and old == new

    default = Path("outputs", f"{Path(study.settings.name).name}_samples")
    out = Path(options.out) if options.out else own_folder(default, holds_the_same)
    if (rows := sum(source.population.rows_in(source.n) * count for source, _, _, count in sources)) > MOST_ROWS:
        raise InputError(f"The samples have {rows:,} rows, over the limit of {MOST_ROWS:,}. Lower experiments=.")
    path = out / f"samples.{options.format}"
    with claim(out, "samples"):
        is_repeat = False
        with suppress(InputError, OSError):
            is_repeat = holds_the_same(out)
        for name in () if is_repeat else (DESIGN, "samples.csv", "samples.parquet"):
            (out / name).unlink(missing_ok=True)  # the design must never describe other samples
        names = dict.fromkeys(name for source, *_ in sources for name in source.samples(range(1)).columns)
        if clash := set(names) & set(IDS):
            raise InputError(f"The population has a column {clash.pop()!r}, which the exported table needs for itself.")
        partial = path.with_name(f".partial{path.suffix}")
        _write_samples(partial, sources)
        partial.replace(path)
        write(out / "truths.csv", formats.as_csv(_truths(study)))
        write_atomically(out / DESIGN, design.to_json(out))
    return path


def _truths(study: Study) -> pd.DataFrame:
    rows = [
        (cell.labels.population, cell.labels.n, cell.labels.statistic, term, truth, mcse, cell.has_simulated_truth)
        for cell in study.cells
        for term, truth, mcse in zip(cell.terms, cell.truth, cell.truth_mcse, strict=True)
    ]
    names = ["population", "n", "statistic", "term", "truth", "truth_mcse", "truth_simulated"]
    truths = pd.DataFrame(rows, columns=names).drop_duplicates()
    return truths if truths.truth_simulated.any() else truths.drop(columns=["truth_mcse", "truth_simulated"])


def _numbered(study: Study) -> list[_Numbered]:
    """Each population and n once.

    The numbers start at a hash of the samples, so that limits for one export cannot be scored against another.
    """
    found: dict[tuple[str, int], tuple[Source, int]] = {}
    for cell in study.cells:
        key = (cell.labels.population, cell.source.n)
        known, count = found.get(key, (cell.source, 0))
        if known is not cell.source:
            raise InputError(f"Two scenarios give the label {key[0]!r} to different populations. Rename one.")
        found[key] = (cell.source, max(count, cell.experiments))
    drawn = [(one.stream, fingerprint(one.samples(range(1))), count) for one, count in found.values()]
    populations = [plain(one.population, exact=True) for one, _ in found.values()]
    first = LEAST_NUMBER + int(digest(drawn, populations), 16) % (2**31 - 2 * LEAST_NUMBER)  # R's integers hold them
    numbered = []
    for (label, _), (source, count) in found.items():
        numbered.append(_Numbered(source, label, first, count))
        first += count
    return numbered


def _frames(sources: list[_Numbered]) -> Iterator[pd.DataFrame]:
    for source, label, first, count in sources:
        rows = source.population.rows_in(source.n)
        step = max(1, 2**18 // rows)
        for start in range(0, count, step):
            some = range(start, min(start + step, count))
            columns = source.samples(some).columns
            sizes = {tuple(map(len, column)) for column in columns.values()}
            if len(sizes) > 1:
                raise InputError("export needs columns of one length. Give groups as rows, with a column of labels.")
            numbers = np.repeat(some, sizes.pop())
            ids = {"sample": first + numbers, "population": label, "n": source.n, "experiment": numbers}
            yield pd.DataFrame(ids | {name: np.concatenate(list(column)) for name, column in columns.items()})


def _write_samples(path: Path, sources: list[_Numbered]) -> None:
    every = pd.concat([frame.head(1) for frame in _frames([one._replace(experiments=1) for one in sources])])
    schema = pa.Schema.from_pandas(every, preserve_index=False)
    frames = (frame.reindex(columns=every.columns).astype(every.dtypes) for frame in _frames(sources))
    if path.suffix == ".parquet":
        with pq.ParquetWriter(path, schema) as writer:
            for frame in frames:
                writer.write_table(pa.Table.from_pandas(frame, schema, preserve_index=False))
        return
    with path.open("w", encoding="utf-8", newline="") as file:
        for number, frame in enumerate(frames):
            file.write(formats.as_csv(frame).partition("\n")[2] if number else formats.as_csv(frame))
