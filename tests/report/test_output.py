"""The page, and the files of its tables and figures."""

import csv
import re
import shutil
from html import unescape
from itertools import pairwise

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


@pytest.mark.ci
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


@pytest.mark.ci
def test_each_figure_is_saved_twice_and_a_method_keeps_its_colour(report):
    figures = report.figures()
    assert {
        "answer",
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


@pytest.mark.ci
def test_the_page_of_an_interval(tmp_path, rng):
    table = covsim.interval(
        rng.lognormal(size=20), method=["t", "bca"], B=199, reruns=20, out=tmp_path / "out", workers=1
    )
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out/intervals.csv").low, table.low)
    assert {path.stem for path in (tmp_path / "out/figures").glob("*.png")} == {"replicates", "settling", "reruns"}


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    """A wide report's page, without its folder, in a browser."""
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on the PATH")
    folder = tmp_path_factory.mktemp("alone")
    populations = {"normal": None, "lognormal": {"sigma": [0.25, 0.5]}, HOSTILE[0]: "exponential"}
    keys = {"statistic": ["mean", "variance"], "method": ["t", "bc", "bca"], "n": [8, 32, 128], "B": 99}
    result = run(population=populations, **keys, experiments=100, out=folder / "out")
    shutil.copy(result.out / "report.html", folder / "sent.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, problems = browser.new_page(), []
        page.on("pageerror", problems.append)
        page.on("dialog", problems.append)
        page.on("request", lambda request: problems.append(request.url) if request.url.startswith("http") else None)

        def opened(width, height=800, media="screen"):
            page.set_viewport_size({"width": width, "height": height})
            page.emulate_media(media=media)
            page.goto((folder / "sent.html").as_uri())
            page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done, 100)))")
            return page

        yield opened, result
        assert not problems
        browser.close()


@pytest.mark.ci
def test_the_first_screen_has_the_answer_and_its_figure(alone):
    page = alone[0](1366, 768)
    for part in (".lead ul", ".lead img"):
        box = page.locator(part).bounding_box()
        assert box["y"] + box["height"] < 768


@pytest.mark.ci
def test_each_figure_and_table_has_a_number_and_downloads_that_work_alone(alone):
    opened, result = alone
    page = opened(1366)
    for holder, word in (("figure", "Figure"), (".table", "Table")):
        titles = page.locator(f"{holder} b").all_inner_texts()
        assert titles == [f"{word} {count + 1}." for count in range(page.locator(holder).count())]
        assert page.locator(f"{holder}:not(:has(a[download]))").count() == 0
    for file in ("figures/answer.pdf", "figures/answer.png", "tables/results.tex", "tables/methods.tex"):
        with page.expect_download() as started:
            page.click(f"a[download='{file.partition('/')[2]}']")
        assert started.value.path().read_bytes() == (result.out / file).read_bytes()


@pytest.mark.ci
@pytest.mark.parametrize(
    ("query", "count"),
    [
        ("n=32", 24),
        ("32", 24),
        ("n=32,128", 48),
        ("normal", 18),
        ("lognormal", 36),
        ("normal, n=32, bc", 2),
        ("sigma=0.5 mean t", 3),
        ("logn", 36),
        ("nothing", 0),
    ],
)
def test_the_filter(query, count, alone):
    page = alone[0](1366)
    page.fill("#results input", query)
    assert page.locator("#results tbody tr:visible").count() == count
    assert page.inner_text("#results .count") == f"{count} of 72 rows"


@pytest.mark.ci
def test_settings_and_numbers_sort_by_number(alone):
    page = alone[0](1366)
    page.click("#results th:text-is('coverage %')")
    place = page.locator("#results th").all_inner_texts().index("coverage %") + 1
    shown = [float(text.split()[0]) for text in page.locator(f"#results td:nth-child({place})").all_inner_texts()]
    assert shown == sorted(shown) != shown[::-1]
    page.click("#verdicts th:text-is('setting')")
    settings = [text for text in page.locator("#verdicts td:first-child").all_inner_texts() if "lognormal" in text]
    assert settings[:3] == [f"lognormal(sigma=0.25), mean, n={n}" for n in (8, 32, 128)]


@pytest.mark.ci
@pytest.mark.parametrize("width", [390, 900])
def test_on_a_narrow_screen_labels_stay_in_view_and_the_rest_is_signed(width, alone):
    page = alone[0](width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.images].every(image => image.getBoundingClientRect().right <= innerWidth)")
    assert page.locator("#results .hint").is_visible()
    boxes = [head.bounding_box() for head in page.locator("#results thead th:visible").all()]
    assert all(one["x"] + one["width"] <= other["x"] + 1 for one, other in pairwise(boxes))
    page.evaluate("document.querySelector('#results .scroll').scrollLeft = 9999")
    cells = page.locator("#results tbody tr:first-child > :visible").all()
    in_view = " ".join(cell.inner_text() for cell in cells if 0 <= cell.bounding_box()["x"] < width / 2)
    assert all(label in in_view for label in ("normal", "mean", "8"))


@pytest.mark.ci
def test_in_print_nothing_is_cut_off(alone):
    page = alone[0](680, media="print")  # A4 within its margins
    beyond = "[...document.querySelectorAll('table, img, pre')].filter(one => one.getBoundingClientRect().right > 681)"
    assert page.evaluate(f"{beyond}.length") == 0
    assert page.evaluate(
        "[...document.querySelectorAll('.scroll')].every(one => one.scrollHeight <= one.clientHeight + 1)"
    )
    assert (
        page.locator("#results tbody tr:first-child td:visible").count()
        == page.locator("#results thead th:visible").count()
    )


def test_a_figure_has_no_type_3_font_however_it_is_saved(report, tmp_path):
    report.figure("coverage").savefig(tmp_path / "own.pdf")
    for path in (tmp_path / "own.pdf", *(report.out / "figures").glob("*.pdf")):
        assert b"/Type3" not in path.read_bytes()


def test_a_notebook_shows_the_answer_and_the_table(report):
    assert all(part in report._repr_html_() for part in ("<table>", "<li>", "&lt;b&gt;"))
