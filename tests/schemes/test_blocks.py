"""Block schemes against arch."""

import numpy as np
import pytest
from arch.bootstrap import CircularBlockBootstrap, StationaryBootstrap
from helpers import assert_same_law, evidence_of

from covsim import schemes, statistics


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(schemes.CircularBlock(length=4), CircularBlockBootstrap), (schemes.Stationary(length=4), StationaryBootstrap)],
)
def test_block_schemes_against_arch_in_distribution(ours, theirs, rng):
    x = np.cumsum(rng.normal(size=30))

    def lagged(x, axis=-1):
        return np.array([x.mean(axis), (x[..., 1:] * x[..., :-1]).mean(axis), x[..., 0] - x[..., 5]])

    expected = theirs(4, x, seed=rng).apply(lagged, 5000).T
    for found, wanted in zip(
        evidence_of(statistics.Function(lagged), x, 20_000, ours).replicates[0], expected, strict=True
    ):
        assert_same_law(found, wanted)
