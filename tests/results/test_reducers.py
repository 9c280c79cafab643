"""However the experiments are cut into blocks, each reducer gives NumPy's number for all of them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from covsim.results.reducers import Average, Middle, RootOfAverage, Share, StandardDeviation


def reduced(kind, values, cuts, weights=None):
    reducer = kind()
    with np.errstate(all="ignore"):
        for block in np.split(np.arange(len(values)), sorted(cuts)):
            reducer.add(values[block], None if weights is None else weights[block, None])
        return reducer.result()


@given(st.integers(0, 2**32), st.sets(st.integers(1, 59), max_size=6))
def test_blocks_with_gaps_against_numpy(seed, cuts):
    rng = np.random.default_rng(seed)
    x = np.where(rng.random((60, 2)) < 0.2, np.nan, 1e6 + rng.lognormal(size=(60, 2)))
    np.testing.assert_allclose(
        reduced(Average, x, cuts), [np.nanmean(x, 0), stats.sem(x, nan_policy="omit")], rtol=1e-8
    )
    np.testing.assert_allclose(reduced(RootOfAverage, x, cuts).value, np.sqrt(np.nanmean(x, 0)))
    np.testing.assert_allclose(reduced(Middle, x, cuts).value, np.nanmedian(x, 0), rtol=1e-14)
    squares = (x - np.nanmean(x, 0)) ** 2
    np.testing.assert_allclose(reduced(StandardDeviation, squares, cuts).value, np.nanstd(x, 0, ddof=1))
    events = np.where(np.isnan(x), np.nan, x > 1e6 + 1)
    share, error = reduced(Share, events, cuts)
    np.testing.assert_allclose([share, error], [np.nanmean(events, 0), stats.sem(events, ddof=0, nan_policy="omit")])


def test_enumerated_samples_give_the_laws_own_values_without_error():
    law, x = stats.binom(12, 0.3), np.arange(13.0)[:, None]
    expected = [(Average, x, law.mean()), (Middle, x, law.median()), (Share, x > 5, law.sf(5))]
    for kind, values, value in [*expected, (StandardDeviation, (x - law.mean()) ** 2, law.std())]:
        assert np.ravel(reduced(kind, values, [4, 9], law.pmf(x[:, 0]))) == pytest.approx([value, 0])
