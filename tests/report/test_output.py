"""The page, and the files of its tables and figures."""

import csv
import re
import shutil
from html import unescape

import numpy as np
import pandas as pd
import pytest
from helpers import run
from markdown_it import MarkdownIt
from matplotlib.figure import Figure
from playwright.sync_api import sync_playwright

import covsim
from covsim.report import formats
from covsim.report.blocks import Table

HOSTILE = ["<b>a_b & $c$ 50%", "=1+1", "../../x|y*z*[red]\x1b[2J\\"]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    out = tmp_path_factory.mktemp("report") / "out"
    methods = dict(zip(HOSTILE, ["t", "bca", "percentile"], strict=True))
    return run(
        population={HOSTILE[0]: "normal", "lognormal": None},
        method=methods,
        n=[5, 25],
        experiments=300,
        title="<script>alert(1)</script>",
        out=out,
    )


def test_labels_stay_text_everywhere_and_never_become_paths(report):
    page = (report.out / "report.html").read_text()
    assert "<b>a_b" not in page
    assert "<script>alert" not in page
    assert HOSTILE[0] in unescape(page)
    assert not re.search(r"(src|href)=\"(?!data:|#)", page)
    assert "\x1b" not in repr(report)
    assert "[red]" in repr(report)
    assert r"\textless{}b\textgreater{}a\_b \& \$c\$ 50\%" in (report.out / "tables/results.tex").read_text()
    for path in (report.out / "summary.csv", report.out / "tables/coverage.csv"):
        cells = {cell for row in csv.reader(path.read_text().splitlines()) for cell in row}
        assert "'=1+1" in cells
        assert not any(cell.startswith("=") for cell in cells)
    assert all(re.fullmatch(r"[\w.-]+", path.name) for path in report.out.parent.rglob("*"))
    assert r"<b>a_b & \$c\$ 50%" in [text.get_text() for text in report.figure("coverage").legends[0].get_texts()]


@pytest.mark.parametrize("label", [*HOSTILE[:2], "a|b", "*a* _b_ `c` [d](e) ~~f~~", "# a", "1. a", "- a", "&amp; \\*"])
def test_markdown_renders_a_label_as_it_was(label):
    rendered = (
        MarkdownIt("commonmark")
        .enable(["table", "strikethrough"])
        .render(formats.as_markdown(Table("t", label, {"a": [label]})))
    )
    assert [unescape(text) for text in re.findall(r"<(?:p|td)>([^<]*)</", rendered)] == [label, label]


def test_each_figure_is_saved_twice_and_a_method_keeps_its_colour(report):
    figures = report.figures()
    assert {
        "coverage",
        "tails",
        "width",
        "coverage_width",
        "paired",
        "heat_map",
        "zip",
        "populations",
        "sampling",
    } == set(figures)
    assert all(isinstance(figure, Figure) for figure in figures.values())
    assert {path.name for path in (report.out / "figures").glob("[!.]*")} == {
        f"{name}.{kind}" for name in figures for kind in ("pdf", "png")
    }

    def colours(figure):
        return {
            text.get_text(): line.get_color()
            for text, line in zip(figure.legends[0].get_texts(), figure.legends[0].get_lines(), strict=True)
        }

    assert colours(report.figure("width", method="=1+1")).items() < colours(figures["coverage"]).items()


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"method": "bca", "B": [19, 99]}, {"coverage_by_B", "width_by_B"}),
        ({"n": list(range(5, 30)), "method": ["t", "z"]}, {"nested_loop", "heat_map"}),
        (
            {
                "population": {"bernoulli": {"p": np.linspace(0.1, 0.9, 12).tolist()}},
                "statistic": "proportion",
                "method": "wald",
                "exact": True,
            },
            {"sawtooth"},
        ),
        ({"population": {"normal": {"mean": -9}}, "method": ["log_z", "t"]}, {"coverage"}),
        ({"population": np.ones(3), "method": "bca", "experiments": 1}, {"zip", "sampling"}),
    ],
)
def test_the_axes_call_for_the_figures(keys, expected):
    assert expected <= set(run(**keys).figures())


def test_an_unfinished_run_is_marked(report, tmp_path):
    shutil.copytree(report.out, tmp_path / "out")
    for path in (tmp_path / "out/experiments").glob("*.parquet"):
        path.unlink()
    with pytest.warns(UserWarning, match="unfinished"):
        result = covsim.load(tmp_path / "out")
    assert "Unfinished: 0.0%" in result.report().read_text()
    assert "not run yet" in repr(result)
    assert not list((tmp_path / "out/figures").glob("*.png"))


def test_published_figures_stand_beside_ours():
    figures = [{"method": "t", "value": 0.95}, {"method": "z", "value": 0.95}]
    shown = repr(
        run(
            method=["t", "z"],
            n=4,
            experiments=5000,
            reference={"source": "a book", "experiments": 10_000, "figures": figures},
        )
    )
    assert re.search(r"t .* 95\.0 \(0\.2\) .* agrees\nz .* differs", shown)


def test_the_page_of_an_interval(tmp_path, rng):
    table = covsim.interval(
        rng.lognormal(size=20), method=["t", "bca"], B=199, reruns=20, out=tmp_path / "out", workers=1
    )
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out/intervals.csv").low, table.low)
    assert {path.stem for path in (tmp_path / "out/figures").glob("*.png")} == {"replicates", "settling", "reruns"}


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_in_a_browser_tables_sort_and_filter_and_nothing_overflows(report):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, problems = browser.new_page(viewport={"width": 380, "height": 800}), []
        page.on("pageerror", problems.append)
        page.on("dialog", problems.append)
        page.on("request", lambda request: problems.append(request.url) if request.url.startswith("http") else None)
        page.goto((report.out / "report.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
        page.click("#results th:text-is('coverage %')")
        shown = [float(text.split()[0]) for text in page.locator("#results td:nth-child(4)").all_inner_texts()]
        assert shown == sorted(shown) != shown[::-1]
        page.fill("#results input", "lognormal 25")
        assert page.locator("#results tbody tr:visible").count() == 3
        assert not problems
        browser.close()


def test_a_notebook_shows_the_answer_and_the_table(report):
    assert all(part in report._repr_html_() for part in ("<table>", "<li>", "&lt;b&gt;"))
