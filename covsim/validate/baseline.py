"""`covsim.check`: has coverage moved since it was stored?

Both runs are treated as independent samples and every test is exact, so the false-alarm rate holds
however the code under test draws its random numbers, and however skewed the widths are.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special, stats

from covsim.api.execution import execute
from covsim.contracts import Floats
from covsim.errors import InputError
from covsim.report import formats
from covsim.results.disk import write_atomically
from covsim.study.building import build
from covsim.study.config import changes_of, refuse, take, with_changes
from covsim.study.settings import Checked
from covsim.study.study import simulation_notes
from covsim.validate.baseline_file import LABELS, SHARES, WIDTHS, Cells, as_text, cells_of, rank_of, read
from covsim.wording import number

FALSE_ALARM = 1e-3
SAME = 1e-7  # relative differences under this are rounding, in the file or between machines


class _Options(Checked):
    baseline: str
    update: bool = False


@dataclass
class Verdict:
    """`changes` has a line for each thing that moved, or for a cell that only one side has."""

    summary: str
    changes: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return not self.changes

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        more = [f"... and {len(self.changes) - 40:,} more."] * (len(self.changes) > 40)
        return "\n".join(formats.wrapped(line, "    ") for line in [self.summary, *self.changes[:40], *more])


def check(study: Any = None, /, *, overrides: Iterable[str] = (), **keys: Any) -> Verdict:
    """Run a study and compare it with the file `baseline`; or, with `update=True`, write that file."""
    options, changes = take(changes_of(overrides, keys), _Options)
    refuse(changes, ("precision", "resume", "out"), "check")
    path, config = Path(options.baseline), with_changes(study, changes)
    if not options.update and not path.exists():
        raise InputError(f"There is no baseline {path}. Write it with update=true.")
    # Even an update reads it first, so as never to overwrite a file that is no baseline.
    before = read(path, options.update) if path.exists() else {}
    # Stored experiments are never reused: the point is to see what the code does today.
    config.settings = config.settings.model_copy(update={"out": None, "precision": None})
    result = execute(build(config), stop_if_broken=options.update)
    now = cells_of(result)
    if options.update:
        write_atomically(path, as_text(now))
    verdict = Verdict(f"Wrote {len(now):,} cell(s) to {path}.") if options.update else compare(before, now)
    verdict.summary = " ".join([verdict.summary, *simulation_notes(result.manifest.series)])
    return verdict


def _name(key: tuple[str, ...]) -> str:
    named = zip(LABELS, key, strict=True)
    return ", ".join(f"{k}={v}" if k in ("n", "B", "level") else v for k, v in named if v not in ("", "value"))


def _count_p(before: int, of_before: int, now: int, of_now: int) -> float:
    """Fisher's exact test, with the smaller tail doubled."""
    shape = (of_before + of_now, before + now, of_now)
    return 2 * min(stats.hypergeom.cdf(now, *shape), stats.hypergeom.sf(now - 1, *shape))


def _width_p(width: float, rank: int, of_before: int, widths: Floats) -> float:
    """How many new widths precede the old one of that rank is beta-binomial; ties count for no change."""
    under, up_to = np.searchsorted(widths, width * (1 - SAME)), np.searchsorted(widths, width * (1 + SAME), "right")
    chances = stats.betabinom.pmf(np.arange(len(widths) + 1), len(widths), rank, of_before - rank + 1)
    return 2 * min(chances[under:].sum(), chances[: up_to + 1].sum())


def p_values(before: dict[str, Any], now: dict[str, Any]) -> Iterator[tuple[str, float]]:
    old, new = int(before["experiments"]), int(now["experiments"])
    if not old or not new:
        for name in (*SHARES, *WIDTHS):
            yield name, float(old == new and np.isclose(before[name], now[name], SAME, 1e-12 * (name in SHARES), True))
        return
    for name in SHARES:
        yield name, _count_p(round(before[name] * old), old, round(now[name] * new), new)
    gave_limits = old - round(before["failed"] * old)
    for name, share in WIDTHS.items() if gave_limits and len(now["widths"]) else ():
        yield name, _width_p(before[name], rank_of(share, gave_limits), gave_limits, now["widths"])


def compare(before: Cells, now: Cells) -> Verdict:
    shared = [key for key in now if key in before]
    alpha = FALSE_ALARM / max(len(shared) * (len(SHARES) + len(WIDTHS)), 1)
    changes = [f"{_name(key)}: in the baseline, but not in this run." for key in before if key not in now]
    changes += [f"{_name(key)}: in this run, but not in the baseline." for key in now if key not in before]
    for key in shared:
        if bool(before[key]["experiments"]) != bool(now[key]["experiments"]):
            changes.append(f"{_name(key)}: exact on one side and simulated on the other.")
            continue
        moved = [name for name, p in p_values(before[key], now[key]) if p <= alpha]
        if moved:
            changes.append(f"{_name(key)}: {'; '.join(_change(name, before[key], now[key]) for name in moved)}.")
    outcome = (
        f"FAIL: {len(changes):,} of {len(before | now):,} cell(s) differ"
        if changes
        else f"PASS: {len(now):,} cell(s) agree"
    )
    return Verdict(
        f"{outcome}, at a false-alarm rate of 1 in 1,000. {_sensitivity(before, now, shared, alpha)}", changes
    )


def _change(name: str, before: dict[str, Any], now: dict[str, Any]) -> str:
    if name in SHARES:
        return f"{name.replace('_', ' ')} went from {before[name]:.2%} to {now[name]:.2%}"
    return f"the width's {name[-2:]}th percentile went from {number(before[name])} to {number(now[name])}"


def _sensitivity(before: Cells, now: Cells, shared: list[tuple[str, ...]], alpha: float) -> str:
    """The changes that would be caught four times in five, in the cell where they are hardest to see."""
    z, drops, stretches = special.ndtri(1 - alpha / 2) + special.ndtri(0.8), [], []
    for old, new in ((before[key], now[key]) for key in shared):
        if old["experiments"] and new["experiments"]:
            scale, p, drop = z * np.sqrt(1 / old["experiments"] + 1 / new["experiments"]), old["coverage"], 0.5
            for _ in range(20):  # the variance is that halfway through the drop
                middle = np.clip(max(p, 1 - p) - drop / 2, 0.5, 1)
                drop = min(scale * np.sqrt(middle * (1 - middle)), 1)
            drops.append(drop)
            widths = new["widths"]
            if scale < 1 and len(widths) and 0 < (median := widths[len(widths) // 2]) < np.inf:
                stretches.append(widths[min(int(len(widths) * (1 + scale) / 2), len(widths) - 1)] / median - 1)
    if not drops:
        return "The cells are exact, so any change would have been seen." if shared else ""
    width = f", or of {100 * max(stretches):.2g}% in width," if stretches and np.isfinite(max(stretches)) else ""
    return f"In any cell, a change of {100 * max(drops):.1f} points in coverage{width} would be seen 4 times in 5."
