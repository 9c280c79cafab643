"""The studentized interval against theory."""

import numpy as np
import pytest
from helpers import assert_share, evidence_of, limits_of, run
from hours_data import MEAN

from covsim import methods


@pytest.mark.ci
@pytest.mark.parametrize("se", ["auto", "inner"])
def test_studentized_under_the_right_parametric_model_is_exact(se):
    result = run(
        n=4,
        scheme="parametric",
        method=methods.Studentized(se=se, inner=200),
        B=39,
        experiments=3000 if se == "inner" else 40_000,
    )
    assert_share(result.summary.coverage[0], 0.95, result.summary.experiments[0])


def test_a_resample_without_spread_gives_an_infinite_studentized_limit():
    assert limits_of(methods.Studentized(), evidence_of(MEAN, [0, 0, 0, 1, 1, 0, 0, 0]))[1] == np.inf
