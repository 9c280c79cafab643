"""Which figures a study gets, and the values that they plot."""

import numpy as np
import pytest
from helpers import run
from scipy import stats
from statsmodels.stats.proportion import proportion_confint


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
