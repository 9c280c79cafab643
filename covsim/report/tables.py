"""A study's tables."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from covsim.report.blocks import Table
from covsim.report.findings import listed
from covsim.report.view import PROCEDURE, SETTING, View, is_exact, phrase, shown
from covsim.wording import number, with_error

SHARES = (
    "coverage",
    "too_low",
    "too_high",
    "illegal",
    "degenerate",
    "rejection",
    "coverage_if_ok",
    "coverage_unbiased",
)
AXES = (*SETTING, *PROCEDURE[1:])


def labels(cells: pd.DataFrame, names: list[str]) -> dict[str, list[str]]:
    return {name: [shown(name, value) for value in cells[name].tolist()] for name in names}


def measured(cells: pd.DataFrame, name: str) -> list[str]:
    scale = 100 if name in SHARES else 1
    return [with_error(*pair, scale) for pair in zip(cells[name].tolist(), cells[f"{name}_mcse"].tolist(), strict=True)]


def _caption(view: View, what: str) -> str:
    """A table may be passed on without its page, so it says itself if a truth was simulated."""
    return _counted(view, what) + (" Against a simulated truth." if "truth_simulated" in view.cells else "")


def _counted(view: View, what: str) -> str:
    counts = view.cells.experiments[~is_exact(view.cells)]
    if counts.empty:
        return f"{what} for {phrase(view.fixed(AXES))}; exact, by enumeration." if len(view.cells) else f"{what}."
    span = f"{counts.min():,}" + f" to {counts.max():,}" * int(counts.min() < counts.max())
    fixed = phrase(view.fixed(AXES))
    return f"{what}{f' for {fixed}' * bool(fixed)}; {span} experiments, with Monte Carlo errors in brackets."


def main(view: View, brief: bool = False) -> Table:
    cells = view.all_cells
    numbers = {"coverage %": measured(cells, "coverage")}
    for name in ("too_low", "too_high"):
        plain = [number(round(100 * share, 1)) and f"{100 * share:.1f}" for share in cells[name].tolist()]
        numbers[f"{name.replace('_', ' ')} %"] = plain if brief else measured(cells, name)
    numbers["width"] = measured(cells, "width")
    if np.isinf(cells.width).any():
        numbers["median width"] = measured(cells, "width_median")
    if cells.failed.any():
        numbers["failed %"] = [number(share, 3) for share in (100 * cells.failed / cells.experiments).tolist()]
    for name in ("illegal", "degenerate", "rejection"):
        if name in cells and (name == "rejection" or (cells[name] > 0).any()):
            numbers[f"{name} %"] = measured(cells, name)
    if (cells.undefined_replicates > 0).any():
        numbers["undefined replicates %"] = [number(100 * share, 2) for share in cells.undefined_replicates.tolist()]
    verdict = {"verdict": cells.verdict.where(cells.experiments > 0, "not run yet").tolist()}
    columns = labels(cells, [*view.varying(AXES), "method"]) | numbers | verdict
    return Table("results", _caption(view, "Coverage and width"), columns, frozenset([*numbers, "n", "B"]))


def by_method(view: View) -> Table | None:
    """Coverage alone with a column for each method, as a paper would print it."""
    if not 1 < view.procedure.nunique() <= 12 or view.setting.nunique() < 2:
        return None
    rows = view.cells[~view.setting.duplicated()]
    texts = dict(zip(zip(view.setting, view.procedure, strict=True), measured(view.cells, "coverage"), strict=True))
    keys = labels(rows, view.varying(SETTING))
    numbers = {
        f"{name} " if name in keys else name: [texts.get((setting, name), "") for setting in view.setting[rows.index]]
        for name in view.procedure.unique()
    }
    return Table("coverage", _caption(view, "Coverage in %"), keys | numbers, frozenset([*numbers, "n"]))


def further(view: View) -> Table:
    cells = view.cells[view.cells.members == 1]
    names = ("interval_score", "width_median", "coverage_if_ok", "coverage_unbiased")
    numbers = {name.replace("_", " ") + " %" * (name in SHARES): measured(cells, name) for name in names}
    columns = labels(cells, [*view.varying(AXES), "method"]) | numbers
    return Table("further", _caption(view, "Further measures"), columns, frozenset([*numbers, "n", "B"]))


def estimators(view: View) -> Table:
    """One row for each setting, or for each method where they do not all share the estimate."""
    cells, setting = view.cells[view.cells.members == 1], [name for name in SETTING[:-1] if name in view.cells]
    errors = [cells[name].map("{:.8g}".format) for name in ("bias", "mse")]
    by_method = ((errors[0] + errors[1]).groupby([cells[name] for name in setting], dropna=False).nunique() > 1).any()
    if by_method:
        cells, setting = cells[cells.bias.notna()], [*setting, "method"]
    resampled = cells.bootstrap_se.notna()
    has_bootstrap = resampled.groupby([cells[name] for name in setting], dropna=False).transform("any")
    cells = cells[resampled | ~has_bootstrap].drop_duplicates([*setting, "scheme", "B"])
    truths = zip(cells.truth.tolist(), cells.truth_mcse.tolist(), strict=True)
    numbers = {"truth": [with_error(value, error) if error else number(value, 6) for value, error in truths]}
    for name in ("bias", "mse", "empirical_se", *(("bootstrap_se", "bootstrap_bias") if resampled.any() else ())):
        numbers[name.replace("_", " ")] = measured(cells, name)
    names = ["population", "statistic", *view.varying(("scenario", "term", "n", "scheme", "B"))]
    if by_method:
        names.append("method")
    caption = "The estimates, and what the bootstrap makes of their error."
    if "truth_simulated" in cells:
        caption += " A truth with an error in brackets was simulated."
    return Table("estimates", caption, labels(cells, names) | numbers, frozenset([*numbers, "n", "B"]))


def against_source(view: View) -> Table | None:
    """Published figures beside ours. z is their difference over both Monte Carlo errors."""
    reference, summary = view.stored.config.get("reference") or {}, view.stored.summary
    rows = []
    for figure in reference.get("figures", []):
        measure, value = figure.get("measure", "coverage"), figure["value"]
        count = figure.get("experiments") or reference.get("experiments")
        where = {key: x for key, x in figure.items() if key not in ("measure", "value", "experiments")}
        if not {*where, measure, f"{measure}_mcse"} <= set(summary):
            continue
        chosen = np.logical_and.reduce(
            [(summary[k] == x).fillna(False) for k, x in where.items()] + [summary.experiments > 0]
        )
        for _, cell in summary[chosen].iterrows():
            scale, ours, error = 100 if measure in SHARES else 1, cell[measure], cell[f"{measure}_mcse"]
            theirs = np.sqrt(value * (1 - value) / count) if count and measure in SHARES else 0.0
            # An exact figure is only as good as its last printed digit.
            last_digit = 10.0 ** -len(f"{value:.12g}".partition(".")[2])
            z = (ours - value) / np.hypot(error, theirs) if error or theirs else np.nan
            agrees = abs(z) <= 3 or abs(ours - value) <= last_digit / 2
            texts = (
                with_error(value, theirs, scale),
                with_error(ours, error, scale),
                "" if np.isnan(z) else f"{z:.1f}",
            )
            rows.append((phrase(where), measure + " %" * (scale > 1), *texts, "agrees" if agrees else "differs"))
    if not rows:
        return None
    names = ("cell", "measure", "source", "covsim", "z", "within 3 errors")
    columns = dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
    return Table("source", f"Beside {reference['source']}", columns, frozenset(names[2:5]))


def incidents(view: View, replay: Callable[[int, int], str] | None) -> Table | None:
    """Failures and warnings by message, over all cells. `replay` words how to rebuild a cell's experiment."""
    found = view.stored.incidents
    if found.empty:
        return None
    columns: dict[str, list[str]] = defaultdict(list)
    for (kind, message), some in found.groupby(["kind", "message"], sort=True):
        first, methods = some.iloc[0], list(dict.fromkeys(some.method))
        shown_methods = ", ".join(methods[:6]) + ", ..." * (len(methods) > 6)
        row = {"kind": kind, "message": message, "method": shown_methods, "count": f"{some['count'].sum():,}"}
        row["cells"] = f"{len(some):,}"
        if replay:
            row["replay the first"] = replay(first["cell"], first["first"])
        for name, text in row.items():
            columns[name].append(text)
    caption = "Failures and warnings. A failed experiment counts as a miss."
    return Table("failures", caption, dict(columns), frozenset(["count", "cells"]))


def skips(found: list[dict[str, Any]]) -> Table | None:
    """One row for each reason, with everything that it applied to."""
    groups: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for skip in found:
        groups[skip["reason"]].append(skip)
    if not groups:
        return None
    columns: dict[str, list[str]] = {"skipped": [], "why": list(groups)}
    for some in groups.values():
        parts = []
        for name in ("method", "scheme", "statistic", "population", "n"):
            values = list(dict.fromkeys(str(skip[name]) for skip in some if skip.get(name) is not None))
            values = values if len(values) <= 4 else [*values[:3], f"{len(values) - 3} more"]
            parts += [f"{name} {listed(values)}"] * bool(values)
        columns["skipped"].append("; ".join(parts))
    return Table("skips", "Combinations that make no sense, and were skipped.", columns)
