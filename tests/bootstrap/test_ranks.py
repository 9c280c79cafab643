"""Quantile rules against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from covsim.bootstrap import ranks


@given(st.sampled_from(ranks.QuantileRule.__args__), st.integers(1, 60), st.integers(0, 64))
def test_every_quantile_rule_against_numpy(rule, count, sixty_fourths):
    for p in (sixty_fourths / 64, 0.3141):
        values = np.sort(np.random.default_rng(count).normal(size=count))
        found = ranks.quantile(values[None, None], np.array([[count]]), p, rule).item()
        assert found == pytest.approx(np.quantile(values, p, method=rule), abs=1e-12)
