"""Figures of one sample's bootstrap."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from covsim.methods.simultaneous import is_of_family
from covsim.report.blocks import Picture
from covsim.report.figures.canvas import COLOURS, GREY, Canvas, log_axis, nominal, share_y, style, text
from covsim.report.figures.terms import draw_caterpillar
from covsim.report.view import phrase, spread_out
from covsim.results.families import families_of

if TYPE_CHECKING:
    from covsim.own_data.intervals import Analysis


def _first_of_each(rows: pd.DataFrame) -> pd.DataFrame:
    """One interval for each method: at the first level and the largest B."""
    rows = rows[rows.level == rows.level.iloc[0]].sort_values("B", ascending=False, kind="stable")
    return rows.drop_duplicates(["statistic", "term", "scheme", "method"]).sort_index()


def pictures(analysis: Analysis, methods: list[str]) -> Iterator[Picture]:
    rows = _first_of_each(analysis.table)
    level, panels = phrase({"level": rows.level.iloc[0]}), []
    for (statistic, scheme), evidence in analysis.evidence.items():
        some = rows[(rows.statistic == statistic) & (rows.scheme.isna() | (rows.scheme == scheme))]
        for k, term in enumerate(evidence.fit.statistic.terms):
            title = phrase({"statistic": statistic, "term": term, "scheme": scheme})
            panels.append((title, evidence.replicates[0, k], some, term))
    if panels:
        main = spread_out([panel for panel in panels if not is_of_family(panel[3])], 12)
        others = [panel for panel in panels if is_of_family(panel[3])]
        chosen = [*main, *(spread_out(others, 12 - len(main)) if len(main) < 12 else ())]
        shown = [(title, values, some[some.term == term]) for title, values, some, term in chosen]
        caption = f"The replicates, the estimate (upright line) and each method's {level} limits."
        caption += f" Shown: 12 of {len(panels):,} terms." * (len(panels) > 12)
        yield Picture("replicates", caption, partial(histograms, shown, methods))
    first = rows[rows.statistic == rows.statistic.iloc[0]]
    terms = list(dict.fromkeys(first.term))
    families = {name: [terms[k] for k in members] for name, members in families_of(terms).items() if len(members) > 1}
    if families:
        caption = f"Caterpillar plots: each term's estimate and {level} limits."
        yield Picture("caterpillar", caption, partial(caterpillars, first, families, methods))
    if analysis.screenings:
        caption = (
            "Each replicate's robust distance from the rest, over all terms and along "
            "their minor components. Flagged ones are marked."
        )
        yield Picture("screening", caption, partial(screenings, analysis.screenings))
    for evidence in list(analysis.evidence.values())[:1]:
        if check := evidence.fit.predictive_check():
            caption = (
                "Visual predictive check. Lines join the observed 5th, 50th "
                "and 95th percentiles; bands hold the middle "
                "95% of the same percentiles in 1,000 simulations from the fitted model."
            )
            yield Picture("predictive_check", caption, partial(predictive_check, check))


def histograms(panels: list[tuple[str, Any, pd.DataFrame]], methods: list[str]) -> Figure:
    legend = {method: style(methods.index(method)) for _, _, rows in panels for method in rows.method}
    canvas = Canvas([title for title, _, _ in panels], "value", legend=legend, height=2.1)
    for panel, (_, values, rows) in zip(canvas.panels, panels, strict=True):
        values = values[np.isfinite(values)]
        ends = np.concatenate([np.quantile(values, [0.001, 0.999]) if len(values) else [], rows.low, rows.high])
        ends = ends[np.isfinite(ends)] if np.isfinite(ends).any() else np.zeros(1)
        margin = 0.04 * np.ptp(ends) or 0.5 * max(abs(ends[0]), 1)
        edges, distinct = np.linspace(ends.min() - margin, ends.max() + margin, 46), np.unique(values)
        gaps = np.diff(distinct)
        if (
            1 < len(distinct) <= 200
            and np.allclose(gaps / gaps.min(), np.rint(gaps / gaps.min()))
            and gaps.min() > margin / 8
        ):
            edges = np.arange(
                distinct[0] - gaps.min() / 2, distinct[-1] + gaps.min(), gaps.min()
            )  # bins that fit a lattice
        counts = np.histogram(values, edges)[0]
        panel.stairs(counts / max(counts.max(), 1), edges, fill=True, color="#c4c4c4")
        for place, row in enumerate(rows.itertuples()):
            limits = np.clip([row.low, row.high], ends.min() - 2 * margin, ends.max() + 2 * margin)
            panel.plot(limits, [-0.09 * (place + 1)] * 2, **legend[row.method])
        panel.axvline(rows.estimate.iloc[0], color="black", linewidth=0.8)
        named = len(panels) == 1  # the legend serves where there is no room
        panel.set_yticks(
            [-0.09 * (place + 1) for place in range(len(rows) * named)], [text(m, 16) for m in rows.method] * named
        )
        panel.tick_params(axis="y", length=0, labelsize=7)
        panel.set(xlim=(ends.min() - margin, ends.max() + margin))
        panel.spines["left"].set_visible(False)
    return canvas.figure


def settling(paths: pd.DataFrame, methods: list[str]) -> Figure:
    groups = list(paths.groupby("method", sort=False))[:12]
    canvas = Canvas([method for method, _ in groups], "B", "limits", across=4 if len(groups) > 6 else 3)
    for panel, (method, some) in zip(canvas.panels, groups, strict=True):
        for _, rerun in some.groupby("rerun"):
            panel.plot(rerun.B, rerun[["low", "high"]], color=style(methods.index(method))["color"], linewidth=0.9)
        log_axis(panel, "x")
        if panel is not canvas.panels[0]:
            panel.sharey(canvas.panels[0])
    canvas.panels[0].autoscale(axis="y")
    return canvas.figure


def reruns(experiments: pd.DataFrame, methods: list[str]) -> Figure:
    same = experiments[["statistic", "term", "level"]]
    groups = list(
        experiments[(same == same.iloc[0]).all(axis=1)].groupby(["method", "scheme", "B"], dropna=False, sort=False)
    )
    repeated = len({key[0] for key, _ in groups}) < len(groups)
    names = [
        phrase(dict(zip(("method", "scheme", "B"), key[: 3 if repeated else 1], strict=False))) for key, _ in groups
    ]
    legend = {
        name: style(methods.index(key[0]), at * repeated)
        for at, (name, (key, _)) in enumerate(zip(names, groups, strict=True))
    }
    canvas = Canvas(["lower limit", "upper limit"], "value", "share of reruns", legend, height=2.6)
    for panel, side in zip(canvas.panels, ("low", "high"), strict=True):
        for look, (_, some) in zip(legend.values(), groups, strict=True):
            panel.plot(np.sort(some[side]), (np.arange(len(some)) + 0.5) / len(some), markevery=0.15, **look)
    return canvas.figure


def caterpillars(rows: pd.DataFrame, families: dict[str, list[str]], methods: list[str]) -> Figure:
    largest = max(map(len, families.values()))
    groups = [
        (f"{name}: {method}", method, some)
        for name, terms in families.items()
        for method, some in rows[rows.term.isin(terms)]
        .drop_duplicates(["term", "method"])
        .groupby("method", sort=False)
        if len(terms) == largest
    ][:12]
    canvas = Canvas([title for title, _, _ in groups], "terms, in order of estimate", "estimate and limits")
    for panel, (_, method, some) in zip(canvas.panels, groups, strict=True):
        draw_caterpillar(
            panel,
            some[["estimate", "low", "high"]].to_numpy().T,
            style(methods.index(method))["color"],
            names=some.term.tolist(),
        )
    share_y(canvas.panels, [title.removesuffix(method) for title, method, _ in groups])
    return canvas.figure


def screenings(found: list[Any]) -> Figure:
    legend: dict[str, dict[str, Any]] = {
        "kept": {"color": GREY, "marker": ".", "linestyle": ""},
        "flagged": {"color": COLOURS[1], "marker": "x", "linestyle": ""},
    }
    canvas = Canvas([one.title for one in found], "robust Mahalanobis distance", "along minor components", legend)
    for panel, one in zip(canvas.panels, found, strict=True):
        for which, look in zip((~one.flagged, one.flagged), legend.values(), strict=True):
            panel.plot(one.distance[which], one.minor[which], markersize=4, **look)
        nominal(panel, one.cuts[0], upright=True)
        nominal(panel, one.cuts[1])
        for which, values, cut in (("x", one.distance, one.cuts[0]), ("y", one.minor, one.cuts[1])):
            if np.max(values[np.isfinite(values)], initial=0) > 5 * cut:
                log_axis(panel, which)
    return canvas.figure


def predictive_check(check: Any) -> Figure:
    legend: dict[str, dict[str, Any]] = {
        "observations": {"color": GREY, "marker": ".", "linestyle": ""},
        "observed percentiles": {"color": "black", "linewidth": 1.1},
        "simulated median": {"color": COLOURS[1], "linewidth": 6, "alpha": 0.35},
        "simulated 5th and 95th": {"color": COLOURS[0], "linewidth": 6, "alpha": 0.35},
    }
    canvas = Canvas([], "time", "concentration", legend, height=2.4)
    (panel,) = canvas.panels
    panel.plot(check.x, check.y, ".", color=GREY, markersize=2.5, alpha=0.6)
    for at, (observed, low, high) in enumerate(zip(check.observed, check.low, check.high, strict=True)):
        panel.fill_between(check.places, low, high, color=COLOURS[at == 1], alpha=0.3, linewidth=0)
        panel.plot(check.places, observed, color="black", linewidth=1.1, linestyle="-" if at == 1 else "--")
    return canvas.figure
