"""Many terms, summarised as families."""

import numpy as np
import pytest
from helpers import run

import covsim
from covsim.results.families import overview


@pytest.mark.ci
def test_400_terms_are_summarised_with_errors_across_experiments(tmp_path):
    # Copies of one term: were they taken as independent, the error would be 20 times too small.
    copies = covsim.statistics.Function(
        lambda x, axis: {f"copy[{k}]": x.mean(axis) + k for k in range(400)}, truth=list(range(400))
    )
    result = run(statistic=copies, method="percentile", B=39, experiments=60)
    (pooled,) = overview(result).itertuples()
    assert (pooled.term, pooled.coverage) == ("copy (400 terms)", pytest.approx(result.summary.coverage[0]))
    assert pooled.coverage_mcse == pytest.approx(result.summary.coverage_mcse[0] * np.sqrt(60 / 59))
    assert {"terms_1", "caterpillar"} <= set(result.figures())
