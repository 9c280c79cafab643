"""Figures of one sample's bootstrap."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from covsim.contracts import Floats
from covsim.contracts.terms import family_of
from covsim.models.predictive_check import HasPredictiveCheck, PredictiveCheck
from covsim.own_data.results import Intervals
from covsim.own_data.screening import Screening
from covsim.report.blocks import Picture
from covsim.report.figures.axes import log_axis
from covsim.report.figures.canvas import COLOURS, GREY, Canvas, Look, add_footnote, nominal, share_y, style, text
from covsim.report.figures.terms import draw_caterpillar
from covsim.report.figures.trends import left_out
from covsim.report.view import spread_out
from covsim.results.families import pooled_terms
from covsim.study.labels import PROCEDURE, phrase


def _first_of_each(rows: pd.DataFrame) -> pd.DataFrame:
    """One interval for each method: at the first level and side, and the largest B."""
    rows = rows[(rows.level == rows.level.iloc[0]) & (rows.side == rows.side.iloc[0])].sort_values(
        "B", ascending=False, kind="stable"
    )
    return rows.drop_duplicates(["statistic", "term", "scheme", "method"]).sort_index()


class _Panel(NamedTuple):
    """One term's replicates, and the rows of the table that are its intervals."""

    title: str
    term: str
    replicates: Floats
    rows: pd.DataFrame


def _replicates_picture(intervals: Intervals, rows: pd.DataFrame, methods: list[str]) -> Iterator[Picture]:
    panels = []
    for (statistic, scheme), evidence in intervals.evidence.items():
        some = rows[(rows.statistic == statistic) & (rows.scheme.isna() | (rows.scheme == scheme))]
        for term, replicates in zip(evidence.fit.statistic.terms, evidence.replicates[0], strict=True):
            panels.append(
                _Panel(phrase({"statistic": statistic, "term": term, "scheme": scheme}), term, replicates, some)
            )
    if not panels:
        return
    chosen = spread_out([panel for panel in panels if not family_of(panel.term)], 12)
    chosen += spread_out([panel for panel in panels if family_of(panel.term)], 12 - len(chosen))
    shown = [panel._replace(rows=panel.rows[panel.rows.term == panel.term]) for panel in chosen]
    level = phrase({"level": rows.level.iloc[0]})
    caption = f"The replicates, the estimate (upright line) and each method's {level} limits."
    caption += left_out({"terms": (len(shown), len(panels))})
    yield Picture("replicates", caption, partial(histograms, shown, methods))


def pictures(intervals: Intervals, methods: list[str]) -> Iterator[Picture]:
    """Those that the intervals call for. A method's place in `methods` gives its colour."""
    rows = _first_of_each(intervals.table)
    level = phrase({"level": rows.level.iloc[0]})
    yield from _replicates_picture(intervals, rows, methods)
    first = rows[rows.statistic == rows.statistic.iloc[0]]
    terms = list(dict.fromkeys(first.term))
    families = {name: [terms[k] for k in members] for name, members in pooled_terms(terms).items() if len(members) > 1}
    if families:
        caption = f"Caterpillar plots: each term's estimate and {level} limits."
        yield Picture("caterpillar", caption, partial(caterpillars, first, families, methods))
    if intervals.screenings:
        caption = (
            "Each replicate's robust distance from the rest, over all terms and along "
            "their minor components. Flagged ones are marked."
        )
        yield Picture("screening", caption, partial(screenings, intervals.screenings))
    for evidence in list(intervals.evidence.values())[:1]:
        if isinstance(evidence.fit, HasPredictiveCheck) and (check := evidence.fit.predictive_check()):
            caption = (
                "Visual predictive check. Lines join the observed 5th, 50th "
                "and 95th percentiles; bands hold the middle "
                "95% of the same percentiles in 1,000 simulations from the fitted model."
            )
            yield Picture("predictive_check", caption, partial(predictive_check, check))


def _bin_edges(values: Floats, least: float, most: float, margin: float) -> Floats:
    """Values on a lattice get a bin each, since other bins would show a pattern that is not there."""
    distinct = np.unique(values)
    if 1 < len(distinct) <= 200:
        step = np.diff(distinct).min()
        steps = np.diff(distinct) / step
        if np.allclose(steps, np.rint(steps)) and step > margin / 8:
            return np.arange(distinct[0] - step / 2, distinct[-1] + step, step)
    return np.linspace(least - margin, most + margin, 46)


def histograms(panels: list[_Panel], methods: list[str]) -> Figure:
    """The replicates, with each method's interval under them."""
    legend = {method: style(methods.index(method)) for panel in panels for method in panel.rows.method}
    canvas = Canvas([panel.title for panel in panels], "value", legend=legend, height=2.1)
    for panel, (_, _, values, rows) in zip(canvas.panels, panels, strict=True):
        values = values[np.isfinite(values)]
        ends = np.concatenate([np.quantile(values, [0.001, 0.999]) if len(values) else [], rows.low, rows.high])
        ends = ends[np.isfinite(ends)] if np.isfinite(ends).any() else np.zeros(1)
        margin = 0.04 * np.ptp(ends) or 0.5 * max(abs(ends[0]), 1)
        edges = _bin_edges(values, ends.min(), ends.max(), margin)
        counts = np.histogram(values, edges)[0]
        panel.stairs(counts / max(int(counts.max()), 1), edges, fill=True, color="#c4c4c4")
        for place, row in enumerate(rows.itertuples()):
            limits = np.clip([row.low, row.high], ends.min() - 2 * margin, ends.max() + 2 * margin)
            panel.plot(limits, [-0.09 * (place + 1)] * 2, **legend[row.method])
        panel.axvline(rows.estimate.iloc[0], color="black", linewidth=0.8)
        names = [text(method, 16) for method in rows.method] if len(panels) == 1 else []  # or else the legend serves
        panel.set_yticks([-0.09 * (place + 1) for place in range(len(names))], names)
        panel.tick_params(axis="y", length=0, labelsize=7)
        panel.set(xlim=(ends.min() - margin, ends.max() + margin))
        panel.spines["left"].set_visible(False)
    return canvas.figure


def settling(paths: pd.DataFrame, methods: list[str]) -> Figure:
    """A panel for each method, on a scale of its own: its limits against B, with a line for each rerun."""
    groups = list(paths.groupby("method", sort=False))
    canvas = Canvas([method for method, _ in groups], "B", "limits", across=4 if len(groups) > 6 else 3)
    for panel, (method, some) in zip(canvas.panels, groups, strict=True):
        for _, rerun in some.groupby("rerun"):
            panel.plot(rerun.B, rerun[["low", "high"]], color=style(methods.index(method))["color"], linewidth=0.9)
    log_axis(canvas.panels, "x")
    return canvas.figure


def reruns(experiments: pd.DataFrame, methods: list[str]) -> Figure:
    """The distribution function of each limit over the reruns."""
    same = experiments[["statistic", "term", "level", "side"]]
    first = experiments[(same == same.iloc[0]).all(axis=1)]
    groups = [some for _, some in first.groupby(list(PROCEDURE), dropna=False, sort=False)]
    has_variants = first.method.nunique() < len(groups)
    legend = {}
    for at, some in enumerate(groups):
        name = phrase({label: some[label].iloc[0] for label in (PROCEDURE if has_variants else ["method"])})
        legend[name] = style(methods.index(some.method.iloc[0]), at if has_variants else 0)
    canvas = Canvas(["lower limit", "upper limit"], "value", "share of reruns", legend, height=2.6)
    for panel, side in zip(canvas.panels, ("low", "high"), strict=True):
        for look, some in zip(legend.values(), groups, strict=True):
            if np.isfinite(some[side]).any():
                panel.plot(np.sort(some[side]), (np.arange(len(some)) + 0.5) / len(some), markevery=0.15, **look)
    return canvas.figure


def caterpillars(rows: pd.DataFrame, families: dict[str, list[str]], methods: list[str]) -> Figure:
    """A panel for each of the largest families and each method."""
    largest = max(map(len, families.values()))
    groups = []
    for name, terms in families.items():
        if len(terms) == largest:
            members = rows[rows.term.isin(terms)].drop_duplicates(["term", "method"])
            groups += [(f"{name}: {method}", method, some) for method, some in members.groupby("method", sort=False)]
    note, groups = left_out({"families and methods": (min(len(groups), 12), len(groups))}), groups[:12]
    canvas = Canvas([title for title, _, _ in groups], "terms, in order of estimate", "estimate and limits")
    if note:
        add_footnote(canvas.figure, note)
    for panel, (_, method, some) in zip(canvas.panels, groups, strict=True):
        draw_caterpillar(
            panel,
            some[["estimate", "low", "high"]].to_numpy().T,
            style(methods.index(method))["color"],
            names=some.term.tolist(),
        )
    share_y(canvas.panels, [title.removesuffix(method) for title, method, _ in groups])
    return canvas.figure


def screenings(found: Sequence[Screening]) -> Figure:
    """Each replicate's two distances, with the cuts."""
    legend: dict[str, Look] = {
        "kept": {"color": GREY, "marker": ".", "linestyle": ""},
        "flagged": {"color": COLOURS[1], "marker": "x", "linestyle": ""},
    }
    canvas = Canvas([one.title for one in found], "robust Mahalanobis distance", "along minor components", legend)
    for panel, one in zip(canvas.panels, found, strict=True):
        for which, look in zip((~one.flagged, one.flagged), legend.values(), strict=True):
            panel.plot(one.distance[which], one.minor[which], markersize=4, **look)
        nominal(panel, one.cuts[0], upright=True)
        nominal(panel, one.cuts[1])
    if any(np.max(one.distance[np.isfinite(one.distance)], initial=0) > 5 * one.cuts[0] for one in found):
        log_axis(canvas.panels, "x")
    if any(np.max(one.minor[np.isfinite(one.minor)], initial=0) > 5 * one.cuts[1] for one in found):
        log_axis(canvas.panels, "y")
    return canvas.figure


def predictive_check(check: PredictiveCheck) -> Figure:
    """The observations and their percentiles, over the simulated bands."""
    legend: dict[str, Look] = {
        "observations": {"color": GREY, "marker": ".", "linestyle": ""},
        "observed percentiles": {"color": "black", "linewidth": 1.1},
        "simulated median": {"color": COLOURS[1], "linewidth": 6, "alpha": 0.35},
        "simulated 5th and 95th": {"color": COLOURS[0], "linewidth": 6, "alpha": 0.35},
    }
    canvas = Canvas([], "time", "concentration", legend, height=2.4)
    (panel,) = canvas.panels
    panel.plot(check.x, check.y, ".", color=GREY, markersize=2.5, alpha=0.6)
    for at, (observed, low, high) in enumerate(zip(check.observed, check.low, check.high, strict=True)):
        panel.fill_between(check.places, low, high, color=COLOURS[1 if at == 1 else 0], alpha=0.3, linewidth=0)
        panel.plot(check.places, observed, color="black", linewidth=1.1, linestyle="-" if at == 1 else "--")
    return canvas.figure
