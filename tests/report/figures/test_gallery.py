"""Which figures a study gets, and the values that they plot."""

import shutil

import numpy as np
import pytest
from helpers import Z, run
from papers import collisions, overflows
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

import covsim
from covsim.report import output, study
from covsim.report.blocks import Picture, Table
from covsim.report.latex import as_latex
from covsim.study.catalogue import shipped_studies
from covsim.study.config import configure


def test_a_method_with_a_smaller_B_of_its_own_stays_in_the_figures():
    scenarios = {"many": {"method": "percentile", "B": 199}, "few": {"method": "basic", "B": 39}}
    figures = run({"scenarios": scenarios}, population="normal", statistic="mean", n=10, experiments=50).figures()
    assert [label.get_text() for label in figures["coverage"].axes[0].get_yticklabels()] == ["percentile", "basic"]
    assert "coverage_by_B" not in figures


@pytest.fixture(scope="module")
def grid():
    return run(population=["normal", "exponential"], method=["t", "percentile"], n=[5, 10, 40], experiments=300)


def drawn(panel, marked=True):
    """The y of each line with markers, or of each one without; but not the lines that only mark a level."""
    lines = [line for line in panel.lines if line.get_transform() is panel.transData]
    return [np.array(line.get_ydata(), float) for line in lines if (line.get_marker() != "None") == marked]


def by_panel(grid, values):
    """[population, method, n], from one value for each row of the experiments."""
    rows = grid.experiments
    means = values.groupby([rows.population, rows.method, rows.n]).mean().to_dict()
    names = ("normal", "exponential")
    return np.array(
        [[[means[name, method, n] for n in (5, 10, 40)] for method in ("t", "percentile")] for name in names]
    )


def misses(grid):
    rows = grid.experiments
    truth = rows.population.map({"normal": 0, "exponential": 1})
    return rows.high < truth, rows.low > truth


def test_the_users_own_numbers_have_figures_which_a_notebook_can_show():
    result = covsim.run(population="uniform", method=lambda x: {"greatest": x.max()}, n=[4, 9], experiments=1000)
    figure = result.figure("own_greatest")
    np.testing.assert_allclose(drawn(figure.axes[0]), [[4 / 5, 9 / 10]], atol=Z * result.summary.greatest_mcse.max())
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_the_bias_of_one_estimator_stays_in_view_beside_unbiased_ones():
    shifts = {"a": 0, "b": 0.001, "biased": 0.2}
    methods = {name: lambda x, shift=shift: {"estimate": x.mean() + shift} for name, shift in shifts.items()}
    result = covsim.run(population="normal", method=methods, truth=0, n=[4, 9], experiments=2000)
    assert result.figure("bias").axes[0].get_ylim()[1] > result.summary.bias.max()


def test_coverage_is_plotted_with_wilsons_limits_and_the_level(grid):
    too_low, too_high = misses(grid)
    expected = by_panel(grid, ~too_low & ~too_high)
    for panel, shares in zip(grid.figure("coverage").axes, expected, strict=True):
        np.testing.assert_allclose(drawn(panel), 100 * shares)
        limits = np.stack(proportion_confint(np.rint(300 * shares), 300, method="wilson"), axis=-1)
        np.testing.assert_allclose(np.reshape(drawn(panel, marked=False), (2, 3, 3))[..., :2], 100 * limits)
        np.testing.assert_allclose(panel.lines[0].get_xdata(), [5, 10, 40], rtol=0.05)
        assert panel.lines[-1].get_ydata()[0] == 95


def test_tails_are_plotted_on_their_own_sides_and_widths_as_their_means(grid):
    too_low, too_high = (by_panel(grid, side) for side in misses(grid))
    for at, panel in enumerate(grid.figure("tails").axes):
        np.testing.assert_allclose(drawn(panel)[::2], -100 * too_low[at])
        np.testing.assert_allclose(drawn(panel)[1::2], 100 * too_high[at])
    widths = by_panel(grid, grid.experiments.high - grid.experiments.low)
    np.testing.assert_allclose([drawn(panel) for panel in grid.figure("width").axes], widths)
    for panel, own in zip(grid.figure("coverage_width").axes, widths, strict=True):
        np.testing.assert_allclose([line.get_xdata() for line in panel.lines if line.get_marker() != "None"], own)


def test_the_paired_figure_and_the_heat_map_hold_the_differences(grid):
    too_low, too_high = misses(grid)
    coverage = 100 * by_panel(grid, ~too_low & ~too_high)
    gains = [drawn(panel)[0] for panel in grid.figure("paired").axes]
    np.testing.assert_allclose(gains, coverage[:, 0] - coverage[:, 1])
    panel = grid.figure("heat_map").axes[0]
    np.testing.assert_allclose(panel.images[0].get_array(), coverage.transpose(0, 2, 1).reshape(6, 2) - 95, atol=1e-9)
    assert panel.get_yticklabels()[4].get_text() == "exponential, n=10"


def test_the_zip_plot_draws_every_interval_with_the_misses_on_top():
    result = run(population={"normal": {"mean": 3}}, method="z", n=4, experiments=200)
    rows, (hits, missed, truth, _) = result.experiments, result.figure("zip").axes[0].lines
    is_miss = (rows.high < 3) | (rows.low > 3)
    for line, some in ((hits, rows[~is_miss]), (missed, rows[is_miss])):
        np.testing.assert_allclose(line.get_xdata().reshape(-1, 3)[:, :2], some[["low", "high"]])
    assert hits.get_ydata().max() < 100 * (1 - is_miss.mean()) < missed.get_ydata().min()
    assert truth.get_xdata()[0] == 3


def test_the_sawtooth_is_the_exact_coverage():
    sizes = np.arange(10, 30)
    keys = {"population": {"bernoulli": {"p": 0.2}}, "statistic": "proportion", "method": "wilson", "exact": True}
    (line,) = drawn(run(**keys, n=sizes).figure("sawtooth").axes[0])
    for n, plotted in zip(sizes, line, strict=True):
        low, high = proportion_confint(np.arange(n + 1), n, method="wilson")
        assert plotted == pytest.approx(
            100 * stats.binom.pmf(np.arange(n + 1), n, 0.2) @ ((low <= 0.2) & (high >= 0.2))
        )


def test_a_populations_histogram_against_its_law():
    shares, edges, _ = run(population="exponential", experiments=10).figure("populations").axes[0].patches[0].get_data()
    expected = np.diff(stats.expon.cdf(edges))
    assert (np.abs(shares - expected) < 5 * np.sqrt(expected / 20_000)).all()


def test_what_a_study_compares_gets_the_colour():
    schemes = ["case", "bayesian", "smoothed", "parametric"]
    for methods in (["percentile"], ["percentile", "basic", "normal"]):
        legend = run(scheme=schemes, method=methods, n=[5, 9], experiments=20).figure("coverage").legends[0]
        pairs = zip(legend.get_texts(), legend.get_lines(), strict=True)
        colours = {(text.get_text().split(", ")[1], line.get_color()) for text, line in pairs}
        assert len(colours) == len(dict(colours)) == len({colour for _, colour in colours}) == 4


@pytest.mark.ci
def test_one_extreme_method_does_not_flatten_the_rest_and_is_said_to_be_cut_off():
    result = run(method=["t", "z", "percentile", {"point": lambda x: (x.mean(), x.mean() + 0.01)}], n=[20, 80])
    figure = result.figure("coverage")
    assert figure.axes[0].get_ylim()[0] > 70
    assert "beyond the axis, of point" in figure.texts[0].get_text()
    assert figure.axes[0].get_xlabel() == "n (log scale)"
    zipped = run(method=["t", "z", "percentile", {"vast": lambda x: (x.min() - 50, x.max() + 50)}]).figure("zip")
    assert [np.ptp(panel.get_xlim()) > 20 for panel in zipped.axes] == [False, False, False, True]
    assert zipped.axes[3].get_title() == "vast (own scale)"


@pytest.mark.ci
def test_a_bar_of_the_answer_that_is_cut_off_does_not_seem_to_end_there():
    def patchy(x):
        """It is too short in the first of the eight settings."""
        margin = stats.sem(x) * (1 if x.mean() < 5 else 3)
        return x.mean() - margin, x.mean() + margin

    methods = ["t", "z", "percentile", patchy, {"point": lambda x: (x.mean(), x.mean() + 0.01)}]
    result = run(population={"normal": {"mean": list(range(0, 80, 10))}}, method=methods, n=100, experiments=500)
    (panel,) = result.figure("answer").axes
    coverage = 100 * result.summary.query("method == 'patchy'").coverage
    assert coverage.min() < panel.get_xlim()[0] < coverage.mean()
    assert [line.get_ydata()[0] for line in panel.lines if line.get_marker() == "<"] == [3, 4]


@pytest.mark.ci
def test_a_large_heat_map_labels_every_row_and_a_figure_says_what_it_leaves_out():
    result = run(
        population={"normal": {"sd": list(range(1, 15))}}, method=["t", "z"], n=list(range(4, 20)), experiments=20
    )
    panel = result.figure("heat_map").axes[0]
    assert [label.get_text() for label in panel.get_yticklabels()] == [f"n={n}" for n in range(4, 20)]
    expected = 100 * result.summary.pivot_table("coverage", "n", "method") - 95
    np.testing.assert_allclose(panel.images[0].get_array(), expected, atol=1e-9)
    assert "(14) normal(sd=14)" in " ".join(
        " ".join(text.get_text().split()) for text in result.figure("nested_loop").texts
    )
    assert "12 of 14 settings" in result.figure("coverage").texts[0].get_text()


def test_the_check_sees_labels_that_collide():
    figure = run(experiments=20, n=[5, 9]).figure("coverage")
    assert not collisions(figure)
    figure.axes[0].set_xticks([7, 7.01], ["one", "other"])
    assert collisions(figure) == [("one", "other")]


@pytest.mark.ci
def test_the_figures_of_one_sample_can_be_read(rng, monkeypatch, tmp_path):
    drawn = {}
    monkeypatch.setattr(
        output, "write_page", lambda page, *_: drawn.update({one.name: one.draw() for one in page.every(Picture)})
    )
    covsim.interval(1e4 * rng.lognormal(size=30), reruns=5, out=tmp_path / "out", workers=1)
    assert {name: collisions(figure) for name, figure in drawn.items()} == {
        "replicates": [],
        "settling": [],
        "reruns": [],
    }


@pytest.mark.ci
@pytest.mark.parametrize("name", shipped_studies())
def test_a_shipped_studys_figures_can_be_read_and_its_tables_fit(name, tmp_path):
    scenarios = configure(name).scenarios
    small = {"experiments": 4, "B": 19}
    each = [f"+scenarios.{label}.{key}={value}" for label in scenarios if label for key, value in small.items()]
    result = covsim.run(name, **small, overrides=each, workers=1)
    assert not {name: found for name, figure in result.figures().items() if (found := collisions(figure))}
    if shutil.which("pdflatex"):
        for table in study.page(result._view, result._answer).every(Table):
            (tmp_path / f"{table.name}.tex").write_text(as_latex(table))
        assert not overflows(sorted(tmp_path.glob("*.tex")), tmp_path)
