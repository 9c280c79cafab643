"""The chance that a resample has no estimate, against its exact value."""

import numpy as np
import pytest

from covsim import statistics
from covsim.contracts import Samples
from covsim.populations import Data
from covsim.streams import Streams, digest
from covsim.validate.audit.degenerate import trouble_of

LABEL = (np.arange(20) < 3).astype(float)
SCORE = np.roll(np.linspace(0.6, 0.01, 20), 2)  # four are over 0.5, of which one is a case


def precision(label, score):
    return (label * (score > 0.5)).sum() / (score > 0.5).sum()


def phi(label, score):
    return np.corrcoef(label, score > 0.5)[0, 1]


@pytest.mark.parametrize(
    ("statistic", "exact"),
    [
        (statistics.F1(threshold=0.5), 0.7**20),
        (statistics.Function(precision), 0.8**20),
        (statistics.Function(phi), 0.85**20 + 0.8**20 - 0.7**20),
    ],
)
def test_a_score_that_is_cut_at_a_threshold(statistic, exact):
    columns = {"label": LABEL, "score": SCORE}
    sample = Samples({name: x[None] for name, x in columns.items()}, Streams.named(digest("a"), range(1)))
    with np.errstate(all="ignore"):
        chance = trouble_of(statistic.prepared(Data(columns), sample), sample, needs_se=False).chance.item()
    assert exact <= chance * (1 + 1e-9) <= 3 * exact
