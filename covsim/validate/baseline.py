"""`covsim.check`: have a study's numbers moved since they were stored?

Both runs are treated as independent samples and every test is exact, so the false-alarm rate holds
however the code under test draws its random numbers, and however skewed its outcomes are.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from scipy import special, stats

from covsim.api.execution import execute
from covsim.api.keywords import (
    Axis,
    Components,
    Engine,
    GivenTruth,
    Measures,
    Names,
    NullValues,
    Number,
    PathLike,
    Populations,
    Rows,
    Scenarios,
    Sides,
    StudyLike,
    Whole,
    keywords_as_overrides,
)
from covsim.contracts import Floats
from covsim.errors import InputError
from covsim.report import formats
from covsim.results.disk import write_atomically
from covsim.study.building import build
from covsim.study.cell import simulation_notes
from covsim.study.config import changes_of, refuse, take, with_changes
from covsim.study.settings import Checked
from covsim.validate.baseline_file import KEY, Line, Lines, as_text, lines_of, percentile_in, rank_of, read
from covsim.wording import number

FALSE_ALARM = 1e-3
SAME = 1e-7  # relative differences under this are rounding, in the file or between machines


class _Options(Checked):
    baseline: str
    update: bool = False


@dataclass(frozen=True)
class Verdict:
    """`changes` has a line for each thing that moved, or for a cell that only one side has."""

    summary: str
    changes: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        """Whether nothing moved."""
        return not self.changes

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        lines = [self.summary, *self.changes[:40]]
        if len(self.changes) > 40:
            lines.append(f"... and {len(self.changes) - 40:,} more.")
        return "\n".join(formats.wrapped(line, "    ") for line in lines)


@keywords_as_overrides
def check(
    study: StudyLike | None = None,
    *,
    baseline: PathLike | None = None,
    update: bool | None = None,
    population: Populations | None = None,
    statistic: Components | None = None,
    method: Components | None = None,
    scheme: Components | None = None,
    n: Axis | None = None,
    B: Axis | None = None,
    level: Axis | None = None,
    experiments: Number | None = None,
    seed: Whole | None = None,
    truth: GivenTruth | None = None,
    null_value: NullValues | None = None,
    side: Sides | None = None,
    estimand: str | None = None,
    terms: Names | None = None,
    together: Rows | None = None,
    measure: Measures | None = None,
    exact: bool | None = None,
    scenarios: Scenarios | None = None,
    workers: Whole | None = None,
    engine: Engine | None = None,
    timeout: float | None = None,
    compile: bool | None = None,
    progress: bool | None = None,
    name: str | None = None,
    title: str | None = None,
    aims: str | None = None,
    reference: Mapping[str, object] | None = None,
    overrides: Iterable[str] = (),
) -> Verdict:
    """Run a study, and test whether its coverage, rejection or outcomes have moved since they were stored.

    Code that has not changed fails at most 1 time in 1,000.

    Parameters
    ----------
    study
        A shipped study's name, a YAML file, a mapping or a DictConfig.
    baseline
        The file that holds the stored figures.
    update
        Write that file, instead of comparing with it.
    population, statistic, method, scheme, n, B, level, experiments, seed, truth, null_value, exact, scenarios
        The design, as for `run`.
    side, estimand, terms, together, measure
        Likewise.
    workers, engine, timeout, compile, progress, name, title, aims, reference, overrides
        As for `run`.

    Returns
    -------
    Verdict
        True if nothing moved. Printed, it says what did.

    Examples
    --------
    >>> import covsim
    >>> study = {"population": "normal", "statistic": "mean", "method": "t", "n": 10, "experiments": 2000}
    >>> _ = covsim.check(study, baseline="t.tsv", update=True)
    >>> covsim.check(study, baseline="t.tsv", seed=2).passed
    True
    """
    options, changes = take(changes_of(overrides), _Options)
    refuse(changes, ("precision", "resume", "out"), "check")
    path, config = Path(options.baseline), with_changes(study, changes)
    if not options.update and not path.exists():
        raise InputError(f"There is no baseline {path}. Write it with update=true.")
    # Even an update reads it first, so as never to overwrite a file that is no baseline.
    before = read(path, options.update) if path.exists() else {}
    # Stored experiments are never reused: the point is to see what the code does today.
    config = replace(config, settings=config.settings.model_copy(update={"out": None, "precision": None}))
    result = execute(build(config), stop_if_broken=options.update)
    now = lines_of(result)
    if options.update:
        write_atomically(path, as_text(now))
    verdict = Verdict(f"Wrote {len(now):,} cell(s) to {path}.") if options.update else compare(before, now)
    return replace(verdict, summary=" ".join([verdict.summary, *simulation_notes(result.manifest.cells)]))


def _name(key: tuple[str, ...]) -> str:
    named = zip(KEY, key, strict=True)
    return ", ".join(
        f"{k}={v}" if k in ("n", "B", "level", "side", "null_value") else v for k, v in named if v not in ("", "value")
    )


def _count_p(before: int, of_before: int, now: int, of_now: int) -> float:
    """Fisher's exact test, with the smaller tail doubled."""
    shape = (of_before + of_now, before + now, of_now)
    return 2 * min(stats.hypergeom.cdf(now, *shape), stats.hypergeom.sf(now - 1, *shape))


def _percentile_p(was: float, rank: int, of_before: int, ordered: Floats) -> float:
    """How many new values precede the old one of that rank is beta-binomial; ties count for no change."""
    least, most = sorted([was * (1 - SAME), was * (1 + SAME)])
    under, up_to = np.searchsorted(ordered, least), np.searchsorted(ordered, most, "right")
    chances = stats.betabinom.pmf(np.arange(len(ordered) + 1), len(ordered), rank, of_before - rank + 1)
    return 2 * min(chances[under:].sum(), chances[: up_to + 1].sum())


def p_values(before: Line, now: Line) -> Iterator[tuple[str, float]]:
    """For each value that the baseline has. Between exact cells it is 1 or 0."""
    old, new = before.experiments, now.experiments
    for name, was in before.values.items():
        value = now.values.get(name, np.nan)
        percentile = percentile_in(name)
        if not old or not new or name not in now.values or (not percentile and np.isnan(was + value)):
            yield name, float(np.isclose(was, value, rtol=SAME, atol=0 if percentile else 1e-12, equal_nan=True))
        elif not percentile:
            yield name, _count_p(round(was * old), old, round(value * new), new)
        elif len(ordered := now.ordered[percentile[0]]) and not np.isnan(was):
            among = old - round(before.values["failed"] * old) if percentile[0] == "width" else old
            yield name, _percentile_p(was, rank_of(percentile[1], among), among, ordered)


def compare(before: Lines, now: Lines) -> Verdict:
    """The false-alarm rate is shared among all tests, by Bonferroni's rule."""
    pairs = {key: (before[key], now[key]) for key in now if key in before}
    alpha = FALSE_ALARM / max(sum(len(old.values) for old, _ in pairs.values()), 1)
    changes = [f"{_name(key)}: in the baseline, but not in this run." for key in before if key not in now]
    changes += [f"{_name(key)}: in this run, but not in the baseline." for key in now if key not in before]
    for key, (old, new) in pairs.items():
        if bool(old.experiments) != bool(new.experiments):
            changes.append(f"{_name(key)}: exact on one side and simulated on the other.")
        elif moved := [name for name, p in p_values(old, new) if p <= alpha]:
            changes.append(f"{_name(key)}: {'; '.join(_change(name, old, new) for name in moved)}.")
    if changes:
        outcome = f"FAIL: {len(changes):,} of {len(before | now):,} cell(s) differ"
    else:
        outcome = f"PASS: {len(now):,} cell(s) agree"
    return Verdict(
        f"{outcome}, at a false-alarm rate of 1 in 1,000. {_sensitivity(list(pairs.values()), alpha)}", changes
    )


def _change(name: str, before: Line, now: Line) -> str:
    was, value = before.values[name], now.values.get(name, np.nan)
    percentile = percentile_in(name)
    if name not in now.values:
        return f"{name.replace('_', ' ')} is gone"
    if percentile:
        return (
            f"the {percentile[0]}'s {100 * percentile[1]:.0f}th percentile went from {number(was)} to {number(value)}"
        )
    return f"{name.replace('_', ' ')} went from {was:.2%} to {value:.2%}"


def _sensitivity(pairs: list[tuple[Line, Line]], alpha: float) -> str:
    """The changes that would be caught four times in five, in the cell where they are hardest to see."""
    z = special.ndtri(1 - alpha / 2) + special.ndtri(0.8)
    drops, stretches = [], []
    if pairs and all(np.isnan(old.values["coverage"]) for old, _ in pairs):
        return _sensitivity_without_intervals(pairs, z)
    pairs = [(old, new) for old, new in pairs if not np.isnan(old.values["coverage"])]
    for old, new in pairs:
        if old.experiments and new.experiments:
            scale = z * np.sqrt(1 / old.experiments + 1 / new.experiments)
            widths = new.ordered["width"]
            drops.append(_visible_drop(old.values["coverage"], scale))
            if scale < 1 and len(widths) and 0 < (median := widths[len(widths) // 2]) < np.inf:
                stretches.append(widths[min(int(len(widths) * (1 + scale) / 2), len(widths) - 1)] / median - 1)
    if not drops:
        return "The cells are exact, so any change would have been seen." if pairs else ""
    width = f", or of {100 * max(stretches):.2g}% in width," if stretches and np.isfinite(max(stretches)) else ""
    return f"In any cell, a change of {100 * max(drops):.1f} points in coverage{width} would be seen 4 times in 5."


def _sensitivity_without_intervals(pairs: list[tuple[Line, Line]], z: float) -> str:
    scales = [
        z * np.sqrt(1 / old.experiments + 1 / new.experiments)
        for old, new in pairs
        if old.experiments and new.experiments
    ]
    if not scales:
        return "The cells are exact, so any change would have been seen."
    shift = 100 * _visible_drop(0.5, max(scales))
    return f"In any cell, a shift of {shift:.1f}% of the experiments would be seen 4 times in 5."


def _visible_drop(share: float, scale: float) -> float:
    """The d that is `scale` binomial standard deviations, where the variance is that halfway through the drop."""
    drop = 0.5
    for _ in range(20):
        middle = np.clip(max(share, 1 - share) - drop / 2, 0.5, 1)
        drop = min(scale * np.sqrt(middle * (1 - middle)), 1)
    return drop
