"""The random kernels, against NumPy and against enumeration."""

import itertools

import numpy as np
import pytest
from helpers import RARE, assert_law, assert_same_law, every_resample, evidence_of, fit_of, samples_of
from scipy import stats

from covsim import kernels, schemes, statistics
from covsim.bootstrap.loop import Bootstrap
from covsim.contracts import Tile
from covsim.statistics.rank_law import RankLaw
from covsim.streams import Streams, digest

STREAMS = Streams.named(digest("draws"), range(3))


@pytest.mark.parametrize("block", [0, 7])
def test_words_against_numpy_sfc64(block):
    expected = next(STREAMS.generators(block)).bit_generator.random_raw(1000)
    assert np.array_equal(kernels.generator.raw_words(STREAMS.words, block, 1000), expected)


@pytest.mark.parametrize("n", [2, 3, 7, 25, 200, 256, 1000])
def test_indices_are_uniform_and_serially_independent(n):
    drawn = kernels.draws.indices(STREAMS.words, n, n, 0, 300_000 // n + 4)
    assert stats.chisquare(np.bincount(drawn.ravel(), minlength=n)).pvalue > RARE
    bins = min(n, 10)
    for coarse in (drawn * bins // n, drawn % bins):
        pairs = [(coarse.ravel()[: -lag : 2 * lag], coarse.ravel()[lag :: 2 * lag]) for lag in (1, 2, 3, 8, 13)]
        pairs += [(coarse[:, 0:-1:2], coarse[:, 1::2]), (coarse[0], coarse[1])]  # next resample, next experiment
        for a, b in pairs:
            table = stats.contingency.crosstab(a.ravel()[: b.size], b.ravel()[: a.size]).count
            assert stats.chi2_contingency(table, correction=False).pvalue > RARE / 14


def test_rejection_removes_the_bias_of_the_last_digit():
    # 2^64 / 25^13 is 12.4, so without rejection some 13-digit strings would come 13 times for others' 12.
    drawn = kernels.draws.indices(STREAMS.words[:1], 25, 13, 0, 100_000)[0].astype(object)
    strings = drawn @ np.array([25**k for k in range(12, -1, -1)], dtype=object)
    favoured = (-strings * 2**64) % 25**13 < 2**64 % 25**13
    assert stats.binomtest(int(favoured.sum()), len(favoured), 2**64 % 25**13 / 25**13).pvalue > RARE


@pytest.mark.parametrize("n", [5, 300])
def test_any_range_of_resamples_is_a_slice_of_the_whole(n, rng):
    whole = kernels.draws.indices(STREAMS.words, n, n, 0, 200)
    assert np.array_equal(kernels.draws.indices(STREAMS.words, n, n, 67, 133), whole[:, 67:133])
    table = rng.normal(size=(3, n, 2))
    plain = np.take_along_axis(table[:, None], whole[..., None], axis=2).mean(axis=2).transpose(2, 0, 1)
    for pairs in (None, np.empty((n * n, 2))):
        fused = kernels.draws.means(STREAMS.words, table, pairs, (0.0, 0.0), n, 67, 133)
        np.testing.assert_allclose(fused, plain[..., 67:133], atol=1e-14)


def test_draws_without_replacement_reach_every_arrangement_equally():
    drawn = kernels.draws.distinct(STREAMS.words, 5, 3, 0, 10_000).reshape(-1, 3) @ [25, 5, 1]
    possible = np.array(list(itertools.permutations(range(5), 3))) @ [25, 5, 1]
    assert_law(drawn, possible, np.ones(60))


@pytest.mark.parametrize(("law", "span"), [(stats.norm, (-4.4, 4.4)), (stats.expon, (0.02, 9.5))])
def test_variates_against_theory_into_the_far_tails(law, span):
    drawn = kernels.variates.standard(STREAMS.words, law is stats.norm, 1000, 0, 2000).ravel()
    edges = np.array([-np.inf, *np.linspace(*span, 177), np.inf])
    assert stats.chisquare(np.histogram(drawn, edges)[0], np.diff(law.cdf(edges)) * len(drawn)).pvalue > RARE
    assert stats.pearsonr(drawn[:-1:2] ** 2, drawn[1::2] ** 2).pvalue > RARE


@pytest.mark.parametrize("x", [[1, 4], [0, 1, 5], [1, 2, 2, 7, 19], [3, 1, 4, 1.5, 9, 26], [2, 7, 1, 8, 28, 18, 45]])
@pytest.mark.parametrize(
    ("statistic", "plain"),
    [
        (statistics.Mean(), lambda r: r.mean(1)),
        (statistics.Variance(), lambda r: r.var(1, ddof=1)),
        (statistics.Median(), lambda r: np.median(r, axis=1)),
        (statistics.Quantile(q=0.9), lambda r: np.quantile(r, 0.9, axis=1)),
        (statistics.Quantile(q=0.05, rule="weibull"), lambda r: np.quantile(r, 0.05, axis=1, method="weibull")),
        (statistics.Quantile(q=0.99, rule="hazen"), lambda r: np.quantile(r, 0.99, axis=1, method="hazen")),
    ],
)
def test_replicates_against_enumeration(x, statistic, plain):
    values = plain(every_resample(x))
    assert_law(evidence_of(statistic, x, B=50_000).replicates.ravel(), values, np.ones(len(values)))


def test_proportion_replicates_against_enumeration():
    x = [0, 1, 1, 0, 0, 0, 0]
    values = every_resample(x).mean(1)
    assert_law(evidence_of(statistics.Proportion(), x, B=50_000).replicates.ravel(), values, np.ones(len(values)))


@pytest.mark.parametrize(("n", "k"), [(2, 1), (5, 1), (6, 3), (6, 5)])
def test_rank_law_equals_enumeration(n, k):
    ordered = np.sort(every_resample(np.arange(n)), axis=1).astype(int)
    counted = np.zeros((n, n + 1))
    np.add.at(counted, (ordered[:, k - 1], ordered[:, k] - ordered[:, k - 1]), 1 / n**n)
    np.testing.assert_allclose(RankLaw(n, k).joint, counted[:, :n], atol=1e-14)


@pytest.mark.parametrize(("n", "k"), [(1000, 1), (1000, 950), (100_000, 50_000)])
def test_rank_law_leaves_out_no_mass(n, k):
    assert RankLaw(n, k).joint.sum() == pytest.approx(1, abs=1e-9)


@pytest.mark.parametrize(("n", "q"), [(200, 0.5), (333, 0.05), (64, 0.95)])
def test_quantile_replicates_against_plain_resampling(n, q, rng):
    x = rng.lognormal(size=n)
    plain = np.quantile(rng.choice(x, (20_000, n)), q, axis=1)
    assert_same_law(evidence_of(statistics.Quantile(q=q), x, B=20_000).replicates, plain)


@pytest.mark.parametrize("q", [0.1, 0.5, 0.99])
def test_completed_resamples_have_the_drawn_quantile_and_the_multinomial_law(q):
    x = np.array([100.0, 1, 1000, 10])
    fit = fit_of(statistics.Quantile(q=q), samples_of(x))
    resamples = Bootstrap(fit, schemes.Case()).resamples(Tile(slice(0, 1), range(40_000)))
    whole = x[resamples.indices()[0]]
    np.testing.assert_allclose(np.quantile(whole, q, axis=1), fit.evaluate(resamples)[0, 0])
    assert_law(whole.sum(axis=1), every_resample(x).sum(axis=1), np.ones(256))
