"""A user's own subclass of `Scheme`."""

import numpy as np
from helpers import assert_law, replicates, run

from covsim.contracts import Scheme
from covsim.resamples import Drawn


class Halves(Scheme):
    """Half of the rows, without replacement."""

    def draw(self, fit, streams, tile):
        n = fit.samples.n
        keys = streams.fill(tile.span, (n,), lambda rng, e, out: rng.random(out=out))
        return Drawn(fit.samples, tile, np.argsort(keys)[..., : n // 2].astype(np.int32))


def test_its_replicates_against_enumeration():
    assert_law(replicates(Halves(), [1, 2, 4, 8], B=6000), [1.5, 2.5, 4.5, 3, 5, 6], np.ones(6))


def test_half_samples_have_the_variance_of_the_mean_and_what_needs_a_jackknife_is_skipped():
    result = run({"method": ["normal", "bca"]}, population="normal", statistic="mean", scheme=Halves(), n=16, B=199)
    (row,) = result.summary.itertuples()
    assert (row.scheme, row.method) == ("halves", "normal")
    assert abs(row.bootstrap_se - 0.25) < 4 * row.bootstrap_se_mcse
    assert "jackknife" in result.skips.reason.item()
