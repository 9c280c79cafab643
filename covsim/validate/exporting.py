"""`covsim.export`: a study's samples, for intervals computed in another language."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from covsim.errors import InputError
from covsim.report import formats
from covsim.report.output import write
from covsim.results.disk import claim, own_folder, write_atomically
from covsim.results.manifest import Manifest
from covsim.streams import digest
from covsim.study.building import build, fingerprint
from covsim.study.config import changes_of, take, with_changes
from covsim.study.settings import Checked
from covsim.study.study import Source, Study, simulation_notes
from covsim.study.sweeps import plain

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


def export(study: Any = None, /, *, overrides: Iterable[str] = (), **keys: Any) -> Path:
    """Write the study's samples, the very ones that `run` sees, as one long table; and their truths."""
    path, notes = write_samples(study, overrides, keys)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return path


def write_samples(study: object, overrides: Iterable[str], keys: Mapping[str, object]) -> tuple[Path, list[str]]:
    """The file of samples, and what the user should know about their truths."""
    options, changes = take(changes_of(overrides, keys), _Export)
    changes += changes_of((), {"method": _placeholder, "exact": False})
    config = with_changes(study, [change for change in changes if change.path[0] != "method"] + changes[-2:])
    config.asked.pop("scheme", None)
    built = build(config)
    if any(job.truth_of for source in built.sources for job in source.jobs.values()):
        raise InputError(
            "export needs one truth for each cell, and this population draws a new one in every experiment."
        )
    with built.running():
        return _write(built, options), simulation_notes(built.series)


def _write(study: Study, options: _Export) -> Path:
    sources = _numbered(study)
    firsts = {f"{label}\t{source.n}": [first, count] for source, label, first, count in sources}
    design = Manifest(study.config | {"samples": firsts}, study.series)

    def holds_the_same(folder: Path) -> bool:
        before = Manifest.read(folder / DESIGN)
        same_truths = [(one.labels, one.truth) for one in before.series] == [
            (one.labels, one.truth) for one in study.series
        ]
        return before.config["samples"] == firsts and same_truths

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
        {
            **series.labels,
            "term": term,
            "truth": truth,
            "truth_mcse": mcse,
            "truth_simulated": series.has_simulated_truth,
        }
        for series in study.series
        for term, truth, mcse in zip(series.terms, series.truth, series.truth_mcse, strict=True)
    ]
    names = ["population", "n", "statistic", "term", "truth"]
    if any(series.has_simulated_truth for series in study.series):
        names += ["truth_mcse", "truth_simulated"]
    return pd.DataFrame(rows)[names].drop_duplicates()


def _numbered(study: Study) -> list[tuple[Source, str, int, int]]:
    """Each population and n once: its source, label, first sample's number, and count.

    The numbers start at a hash of the samples, so that limits for one export cannot be scored against another.
    """
    source_of, found = study.sources_by_key(), dict[Any, Any]()
    for series in study.series:
        key, source = (series.labels["population"], series.labels["n"]), source_of[series.key]
        known, count = found.get(key, (source, 0))
        if known is not source:
            raise InputError(f"Two scenarios give the label {key[0]!r} to different populations. Rename one.")
        found[key] = (source, max(count, series.experiments))
    drawn = [(one.stream, fingerprint(one.samples(range(1))), count) for one, count in found.values()]
    populations = [plain(one.population, exact=True) for one, _ in found.values()]
    start = LEAST_NUMBER + int(digest(drawn, populations), 16) % (2**31 - 2 * LEAST_NUMBER)  # R's integers hold them
    firsts = np.cumsum([start, *(count for _, count in found.values())]).tolist()
    return [
        (source, key[0], first, count) for (key, (source, count)), first in zip(found.items(), firsts, strict=False)
    ]


def _frames(sources: list[tuple[Source, str, int, int]]) -> Iterator[pd.DataFrame]:
    for source, label, first, count in sources:
        rows = source.population.rows_in(source.n)
        step = max(1, 2**18 // rows)
        for start in range(0, count, step):
            some = range(start, min(start + step, count))
            numbers = np.repeat(some, rows)
            ids = {"sample": first + numbers, "population": label, "n": source.n, "experiment": numbers}
            yield pd.DataFrame(ids | {name: column.ravel() for name, column in source.samples(some).columns.items()})


def _write_samples(path: Path, sources: list[tuple[Source, str, int, int]]) -> None:
    every = pd.concat([frame.head(1) for frame in _frames([(*source[:3], 1) for source in sources])])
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
