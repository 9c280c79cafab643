"""`covsim.plan`: what a study would do, and what it would cost."""

from __future__ import annotations

import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from covsim.study import privacy
from covsim.study.config import configure

if TYPE_CHECKING:
    from covsim.study.study import Study

PATIENCE = 15.0  # seconds of measuring, after which the rest is estimated from its size


@dataclass(frozen=True)
class Plan:
    study: Study
    seconds: float  # on `workers` cores, without start-up and report
    bytes: int
    workers: int

    def __str__(self) -> str:
        import pandas as pd

        from covsim.report import formats, tables
        from covsim.report.blocks import Table
        from covsim.report.study import as_yaml
        from covsim.results.manifest import Manifest
        from covsim.results.tables import cells
        from covsim.study.study import simulation_notes
        from covsim.wording import duration, number, printable

        study = self.study
        grid = pd.concat(cells(Manifest.of(study)), axis=1)
        columns = tables.labels(grid, [name for name in ("scenario", *grid.columns[:8]) if name in grid])
        columns["truth"] = [number(value, 6) for series in study.series for value in series.truth]
        table = Table("cells", f"{study.cells:,} cells.", columns, frozenset(["n", "B", "truth"]))
        skips = tables.skips(study.skips)
        notes = [*simulation_notes(study.series), *study.notes]
        notes += [f"Skipped {what}: {why}." for what, why in (skips.rows if skips else [])]
        most = "At most about" if study.settings.precision else "About"
        cost = (
            f"{most} {duration(self.seconds)} on {self.workers} core(s), and {number(self.bytes / 1e6, 2)} MB on disk."
        )
        config = {key: value for key, value in study.config.items() if key != "reference"}
        parts = [
            printable(as_yaml(privacy.portable(config, Path.cwd()))).rstrip(),
            formats.as_text(table.head(60, "a run's summary.csv")),
        ]
        return "\n\n".join([*parts, "\n".join(formats.wrapped(line, "  ") for line in [*notes, cost])])


def plan(study: Any = None, /, *, overrides: Iterable[str] = (), **keys: Any) -> Plan:
    """Check a study as `run` would, and time a few of its experiments. Nothing is written."""
    config = configure(keys.pop("study", study), overrides, keys)
    from covsim.study.building import build

    built = build(config)
    from covsim.runner.driver import Driver
    from covsim.runner.engines import LocalEngine, usable_cores
    from covsim.runner.schedule import Schedule, segments

    schedule = Schedule(segments(built.sources, {series.key: [range(series.experiments)] for series in built.series}))
    started = time.monotonic()
    with built.running(), Driver(LocalEngine(1, fresh=False)) as driver:
        for _ in driver.run(schedule):
            if not schedule.untimed or (time.monotonic() - started > PATIENCE and schedule.seconds_left):
                break
    workers = built.settings.workers or usable_cores()
    floats = {
        series.key: (6 if series.labels["scheme"] else 4) * len(series.terms) * series.experiments
        for series in built.series
    }
    return Plan(built, schedule.seconds_left / workers, 8 * sum(floats.values()), workers)
