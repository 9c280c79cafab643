"""A study's tables."""

from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from covsim.report.blocks import Table
from covsim.report.numbers import percentages, plain, with_errors
from covsim.report.verdicts import is_exact
from covsim.report.view import View
from covsim.results.measures import BOOTSTRAP, MEASURES, Measure, Place
from covsim.results.reducers import Share
from covsim.study.labels import PROCEDURE, QUESTION, SETTING, phrase, shown
from covsim.study.study import Skip
from covsim.wording import first_few, listed, shortened

AXES = (*SETTING, *PROCEDURE[1:])
Texts = dict[str, list[str]]  # a table's columns, by heading


def labels(cells: pd.DataFrame, names: list[str]) -> Texts:
    """These columns of labels, as text."""
    return {name: [shown(name, value) for value in cells[name].tolist()] for name in names}


def measured(cells: pd.DataFrame, measures: Iterable[Measure], brief: bool = False) -> Texts:
    """Each measure's values, with their errors in brackets."""
    columns = {}
    for one in measures:
        values = cells[one.name].tolist()
        errors = cells[f"{one.name}_mcse"].tolist()
        if one.as_percent:
            columns[one.heading] = percentages(values, None if brief and one.is_brief else errors)
        else:
            columns[one.heading] = with_errors(values, errors)
    return columns


def measures_in(view: View, cells: pd.DataFrame, place: Place) -> list[Measure]:
    """Those that belong in this place of the report, and that some of these cells have."""
    found = [one for one in view.stored.measures.values() if one.table == place]
    if place == "main, if seen":
        return [one for one in found if (cells[one.name] > 0).any()]
    return [one for one in found if cells[one.name].notna().any()]


def _caption(view: View, what: str) -> str:
    """A table may be passed on without its page, so it says itself if a truth was simulated."""
    caption = _counted(view, what, phrase(view.fixed(AXES)))
    return f"{caption} Against a simulated truth." if "truth_simulated" in view.cells else caption


def _counted(view: View, what: str, fixed: str) -> str:
    if view.done.empty:
        return f"{what}."
    if fixed:
        what += f" for {fixed}"
    counts = view.done.experiments[~is_exact(view.done)]
    if counts.empty:
        return f"{what}; exact, by enumeration."
    span = " to ".join(f"{count:,}" for count in sorted({counts.min(), counts.max()}))
    return f"{what}; {span} experiments, with Monte Carlo errors in brackets."


def leading(view: View, brief: bool = False) -> list[Table]:
    """Those that the study is about: its estimators, its intervals or tests, and its own numbers."""
    found = [
        estimators(view, brief=brief) if view.compares_estimates else None,
        tests(view),
        main(view, brief),
        own(view),
    ]
    return [table for table in found if table and table.rows]


def _table(view: View, name: str, what: str, cells: pd.DataFrame, numbers: Texts, words: Texts | None = None) -> Table:
    """With a row for each of the `cells`, after the labels that tell them apart."""
    columns = labels(cells, [*view.varying(AXES), "method"])
    columns = {label: texts for label, texts in columns.items() if any(texts) or label == "method"}
    return Table(
        name, _caption(view, what), columns | numbers | (words or {}), frozenset([*numbers, "n", "B"]), len(columns)
    )


def _failed(cells: pd.DataFrame) -> Texts:
    shares = (100 * cells.failed / cells.experiments).tolist()
    return {"failed %": plain(shares, 2)} if cells.failed.any() else {}


def main(view: View, brief: bool = False) -> Table:
    """Coverage, width and the verdict of each interval. The `brief` one is for the terminal."""
    cells = view.all_cells
    cells = cells[cells.coverage.notna() | cells.width.notna() | (cells.experiments == 0)]
    has_tests = view.done.has_p.any()  # rejection is then in their table
    measures = [one for one in measures_in(view, cells, "main") if not (has_tests and one.name == "rejection")]
    numbers = measured(cells, measures, brief)
    if np.isinf(cells.width).any():
        numbers |= measured(cells, [MEASURES["width_median"]])
    numbers |= _failed(cells) | measured(cells, measures_in(view, cells, "main, if seen"), brief)
    verdicts = cells.verdict.where(cells.experiments > 0, "not run yet")
    words = {"verdict": verdicts.tolist()} if verdicts.any() else {}
    return _table(view, "results", "Coverage and width", cells, numbers, words)


def tests(view: View) -> Table | None:
    """Rejection and its verdict, in a study where some method gives a p-value."""
    if not view.done.has_p.any():
        return None
    cells = view.having("rejection").cells
    seen = [one for one in measures_in(view, cells, "main, if seen") if "low" not in one.inputs]
    numbers = measured(cells, [MEASURES["rejection"]]) | _failed(cells) | measured(cells, seen)
    words = {"verdict": cells.test_verdict.tolist()} if cells.test_verdict.any() else {}
    return _table(view, "tests", "Rejection", cells, numbers, words)


def own(view: View) -> Table | None:
    """The methods' own numbers, and the user's own measures."""
    measures = measures_in(view, view.done, "own")
    cells = view.done[view.done[[one.name for one in measures]].notna().any(axis=1)]
    return _table(view, "own", "Your own numbers", cells, measured(cells, measures) | _failed(cells))


def solutions(view: View) -> Table | None:
    """What `solve` found, if these experiments were run for that."""
    solved = view.stored.manifest.solved
    if not solved or not solved["rows"]:
        return None
    rows = pd.DataFrame(solved["rows"])
    wording = f"The {solved['varied']} at which {solved['measure'].replace('_', ' ')} is {solved['target']:g}"
    varying = [name for name in AXES if name in rows and rows[name].nunique() > 1]
    fixed = phrase({name: rows[name].dropna().iloc[0] for name in AXES if name in rows and rows[name].nunique() == 1})
    numbers = {
        heading: plain(rows[name].astype(float).tolist())
        for heading, name in (("solution", "solution"), ("from", "solution_low"), ("to", "solution_high"))
    }
    numbers = numbers if any(numbers["solution"]) else {}
    numbers["experiments"] = list(map(str, rows.experiments))
    words = labels(rows, ["reason"] if rows.reason.notna().any() else [])
    caption = f"{wording}{' for ' if fixed else ''}{fixed}, with its 95% Monte Carlo limits."
    keys = labels(rows, [*varying, "method"])
    return Table("solutions", caption, keys | numbers | words, frozenset([*numbers, "n", "B"]), len(keys))


def by_method(view: View, measure: str) -> Table | None:
    """One share alone with a column for each method, as a paper would print it."""
    view = view.having(measure)
    if not 1 < view.procedure.nunique() <= 12 or view.setting.nunique() < 2:
        return None
    rows = view.cells[~view.setting.duplicated()]
    (shares,) = measured(view.cells, [MEASURES[measure]]).values()
    texts = dict(zip(zip(view.setting, view.procedure, strict=True), shares, strict=True))
    keys = labels(rows, view.varying(SETTING))
    numbers = {
        f"{name} " if name in keys else name: [texts.get((setting, name), "") for setting in view.setting[rows.index]]
        for name in view.procedure.unique()
    }
    return Table(
        measure, _caption(view, f"{measure.title()} in %"), keys | numbers, frozenset([*numbers, "n"]), len(keys)
    )


_OF_THE_METHOD = ("model_se", "model_se_error")  # even where the estimate is the statistic's


def further(view: View) -> Table:
    """The measures that are in no other table."""
    cells = view.done[view.done.members == 1]
    measures = measures_in(view, cells, "further")
    if not cells.failed.any():
        measures = [one for one in measures if one.name != "rejection_if_ok"]
    if not view.compares_estimates:
        measures += [one for one in measures_in(view, cells, "estimates") if one.name in _OF_THE_METHOD]
    cells = cells[cells[[one.name for one in measures]].notna().any(axis=1)]
    return _table(view, "further", "Further measures", cells, measured(cells, measures))


def estimators(view: View, place: Place = "estimates", brief: bool = False) -> Table:
    """One row for each setting, or for each method where they do not all share the estimate."""
    cells = view.done[view.done.bias.notna() | view.done.mean_estimate.notna()]
    setting = [name for name in SETTING if name in cells and name not in ("level", *QUESTION)]
    names = view.varying(("scenario", "population", "statistic", "term", "n", "scheme", "B"), cells)
    fixed = phrase(view.fixed(("population", "statistic", "term", "n")))
    measures = measures_in(view, cells, place)
    if view.compares_estimates:
        setting.append("method")
        names.append("method")
    else:
        cells = cells[cells.members == 1]
        names = list(dict.fromkeys(["population", "statistic", *names]))
        measures = [one for one in measures if one.name not in _OF_THE_METHOD]
    resampled = cells.bootstrap_se.notna()
    has_bootstrap = resampled.groupby([cells[name] for name in setting], dropna=False).transform("any")
    cells = cells[resampled | ~has_bootstrap].drop_duplicates([*setting, "scheme", "B"])
    if cells.bias.isna().all() and place == "estimates":
        measures = measures_in(view, cells, "further estimates")[:1] + measures
    numbers = {"truth": with_errors(cells.truth.tolist(), cells.truth_mcse.tolist())}
    numbers |= measured(cells, (one for one in measures if not (brief and one.name in BOOTSTRAP)))
    numbers = {name: texts for name, texts in numbers.items() if any(texts)}
    if view.compares_estimates and place == "estimates":
        numbers |= _failed(cells)
    what = "The estimates" if place == "estimates" else "More on the estimates"
    caption = _counted(view, what, fixed if view.compares_estimates else "")
    if "truth_simulated" in cells:
        caption += " A truth with an error in brackets was simulated."
    return Table(
        place.replace(" ", "_"), caption, labels(cells, names) | numbers, frozenset([*numbers, "n", "B"]), len(names)
    )


def against_source(view: View) -> Table | None:
    """Published figures beside ours."""
    reference = view.stored.config.get("reference") or {}
    summary = view.stored.measured
    rows = []
    for figure in reference.get("figures", []):
        name = figure.get("measure", "coverage")
        count = figure.get("experiments") or reference.get("experiments")
        where = {key: x for key, x in figure.items() if key not in ("measure", "value", "experiments")}
        if not {*where, name, f"{name}_mcse"} <= set(summary):
            continue
        is_chosen = summary.experiments > 0
        for key, wanted in where.items():
            is_chosen &= (summary[key] == wanted).fillna(False)
        for ours in summary.loc[is_chosen, [name, f"{name}_mcse"]].itertuples(index=False):
            rows.append((phrase(where), *_beside(name, figure["value"], count, *ours)))
    if not rows:
        return None
    cells, names, theirs, their_errors, ours, our_errors, z, agrees = map(list, zip(*rows, strict=True))
    both = with_errors(theirs + ours, their_errors + our_errors)
    numbers = {"source": both[: len(rows)], "covsim": both[len(rows) :], "z": plain(z, 2, [1] * len(z))}
    columns = {"cell": cells, "measure": names} | numbers | {"within 3 errors": agrees}
    caption = f"Beside {reference['source'].rstrip('.')}. z is the difference over both Monte Carlo errors."
    return Table("source", caption, columns, frozenset(numbers), labels=2)


def _beside(name: str, theirs: float, count: int | None, ours: float, our_error: float) -> tuple[str | float, ...]:
    """Their error is known only for a share of `count` experiments."""
    is_share = name in MEASURES and MEASURES[name].reducer is Share
    their_error = np.sqrt(theirs * (1 - theirs) / count) if count and is_share else 0.0
    z = (ours - theirs) / np.hypot(our_error, their_error) if our_error or their_error else np.nan
    # An exact figure is only as good as its last printed digit.
    last_digit = 10.0 ** -len(f"{theirs:.12g}".partition(".")[2])
    agrees = abs(z) <= 3 or abs(ours - theirs) <= last_digit / 2
    figures = ((100 if is_share else 1) * x for x in (theirs, their_error, ours, our_error))
    return f"{name} %" if is_share else name, *figures, z, "agrees" if agrees else "differs"


def answers(view: View, answer: pd.DataFrame) -> Table:
    """`Result.answer`, with only the labels that differ."""
    keys = labels(answer, view.varying(SETTING))
    use = [one if holds or not one else f"nearest: {one}" for one, holds in zip(answer.use, answer.holds, strict=True)]
    columns = keys | {"use": use, "why": answer.why.tolist()}
    return Table("answer", "What to use, setting by setting.", columns, frozenset(["n"]), len(keys))


def incidents(view: View, replay: Callable[[int, int], str] | None) -> Table | None:
    """Failures and warnings by message, over all cells. `replay` words how to rebuild a cell's experiment."""
    found = view.stored.incidents
    if found.empty:
        return None
    columns: dict[str, list[str]] = defaultdict(list)
    for (kind, message), some in found.groupby(["kind", "message"], sort=True):
        first, methods = some.iloc[0], list(dict.fromkeys(some.method))
        row = {"kind": kind, "message": message, "method": first_few(methods, 6), "count": str(some["count"].sum())}
        row["cells"] = str(len(some))
        if replay:
            row["replay the first"] = replay(first["cell"], first["first"])
        for name, text in row.items():
            columns[name].append(text)
    caption = "Failures and warnings. A failed experiment counts as a miss, and as no rejection."
    return Table("failures", caption, dict(columns), frozenset(["count", "cells"]), labels=2)


def skips(found: Iterable[Skip]) -> Table | None:
    """One row for each reason, with everything that it applied to."""
    groups: dict[str, list[Skip]] = defaultdict(list)
    for skip in found:
        groups[skip.reason].append(skip)
    if not groups:
        return None
    columns: Texts = {"skipped": [], "why": list(groups)}
    for some in groups.values():
        parts = []
        for name in ("method", "scheme", "statistic", "population", "n"):
            values = dict.fromkeys(getattr(skip, name) for skip in some)
            if texts := [str(value) for value in values if value is not None]:
                parts.append(f"{name} {listed(shortened(texts, 4))}")
        columns["skipped"].append("; ".join(parts))
    return Table("skips", "Combinations that make no sense, and were skipped.", columns)


def skip_notes(found: Iterable[Skip]) -> list[str]:
    """The same, as sentences."""
    table = skips(found)
    return [f"Skipped {what}: {why}." for what, why in table.rows] if table else []
