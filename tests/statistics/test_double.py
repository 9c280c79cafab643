"""The double bootstrap's quick routes, against doing it the long way."""

import numpy as np
import pytest
from helpers import Z, assert_same_law, every_resample, evidence_of, fit_of, limits_of, samples_of

from covsim import kernels, methods, schemes, statistics
from covsim.bootstrap.loop import Bootstrap, Request
from covsim.contracts import Inner, Tile
from covsim.statistics.rank_law import RankLaw


@pytest.mark.parametrize("ties", ["half", "strict"])
@pytest.mark.parametrize("level", [0.6, 0.9, 0.99])
@pytest.mark.parametrize("n", [4, 15])
@pytest.mark.parametrize(("statistic", "plain"), [(statistics.Mean(), np.mean), (statistics.Sd(ddof=0), np.std)])
def test_limits_equal_a_literal_double_bootstrap_on_the_same_draws(statistic, plain, n, level, ties, rng):
    x, B, inner = rng.lognormal(size=n), 300, 400
    evidence = evidence_of(statistic, x, B=B)
    streams = evidence.bootstrap.streams
    outer = x[kernels.draws.indices(streams.words, n, n, 0, B)[0]]
    nested = plain(outer[:, kernels.draws.indices(streams.child("inner").words, n, n, 0, inner)[0]], axis=2)
    tied = np.isclose(nested, plain(x), rtol=1e-13)
    u = np.mean((nested < plain(x)) & ~tied, axis=1) + (ties == "half") * tied.mean(axis=1) / 2
    areas = np.quantile(u, [(1 - level) / 2, (1 + level) / 2], method="weibull")
    expected = np.quantile(plain(outer, axis=1), areas, method="weibull")
    found = limits_of(methods.Double(inner=inner, ties=ties), evidence, level)
    np.testing.assert_allclose(found, expected, atol=1e-10)


@pytest.mark.parametrize("q", [0.05, 0.3, 0.5, 0.95])
@pytest.mark.parametrize("x", [[1.0, 2, 4, 8, 16, 50], [1.0, 1, 3, 3, 9]])
def test_chance_of_an_inner_quantile_below_against_enumeration(x, q, rng):
    x, n = np.array(x), len(x)
    fit = fit_of(statistics.Quantile(q=q), samples_of(x))
    law, outer, t = RankLaw(n, fit.k), rng.integers(n, size=(25, n), dtype=np.int32), fit.estimate.item()
    cuts = np.array([t - 1e-9, t + 1e-9])
    found = kernels.reductions.quantile_chances(x, outer, law.cumulative, law.first, fit.weight, cuts)
    inner = np.array([np.quantile(every_resample(x[rows]), q, axis=1) for rows in outer])
    np.testing.assert_allclose(found, [(inner < cut).mean(axis=1) for cut in cuts], atol=1e-12)


@pytest.mark.parametrize("tie_weight", [0, 0.5])
@pytest.mark.parametrize(
    ("statistic", "n"),
    [
        (statistics.Median(), 8),
        (statistics.Quantile(q=0.05), 32),
        (statistics.Median(), 200),
        (statistics.Proportion(), 20),
    ],
)
def test_shares_from_the_exact_law_match_nested_resampling(statistic, n, tie_weight, rng):
    x = (np.arange(n) < 6) * 1.0 if isinstance(statistic, statistics.Proportion) else rng.normal(size=n)
    request, B = Request("inner_shares", Inner(50, tie_weight, 4000)), 4000
    quick = Bootstrap(fit_of(statistic, samples_of(x)), schemes.Case()).compute(request, B)
    other = Bootstrap(fit_of(statistic, samples_of(x, seed=1)), schemes.Case())
    assert_same_law(quick, other.nested(request, other.resamples(Tile(slice(0, 1), range(B)))))


def test_shared_inner_counts_give_the_limits_of_independent_ones_on_average(rng):
    x, method = rng.lognormal(size=12), methods.Double(inner=100)
    found = []
    for statistic in (statistics.Mean(), statistics.Function(np.mean)):
        evidence = evidence_of(statistic, x, B=100, copies=60, seed=len(found))
        found.append(method.limits(evidence, np.array([[[0.8]]])).high.ravel())
    error = np.hypot(*(limits.std() / np.sqrt(60) for limits in found))
    assert abs(found[0].mean() - found[1].mean()) < Z * error
