"""Studies from configs and from objects."""

from dataclasses import FrozenInstanceError

import pytest
from helpers import run
from scipy import stats

from covsim import methods, populations, schemes, statistics
from covsim.study.building import build, study_of
from covsim.study.choices import Choice, Grid
from covsim.study.config import configure
from covsim.study.settings import Axes, Settings


def test_skips_carry_their_reason():
    result = run(population=["normal", stats.cauchy()], statistic=["mean", "median"], method=["t", "basic"])
    assert len(result.summary) == 4
    assert set(result.skips.reason) == {
        "this population has no finite mean",
        "t needs an analytic standard error, and this statistic has none",
    }


def test_a_study_from_objects_has_the_cells_of_its_config():
    grid = Grid(
        population=[Choice("gamma", populations.Gamma(shape=3))],
        statistic=[Choice("sd", statistics.Sd())],
        scheme=[Choice("case", schemes.Case())],
        method=[Choice("bca", methods.Bca()), Choice("wilson", methods.Wilson())],
        axes=Axes(n=[10, 20], B=[99]),
    )
    study = study_of(grid, Settings(seed=5))
    words = ["population=gamma", "population.gamma.shape=3", "statistic=sd", "method=bca", "n=10,20", "B=99", "seed=5"]
    for other in (build(configure(None, words)), build(configure(study.config))):
        assert [(cell.key, cell.labels) for cell in other.cells] == [(cell.key, cell.labels) for cell in study.cells]
    assert {skip.method for skip in study.skips} == {"wilson"}
    with pytest.raises(FrozenInstanceError):
        study.cells[0].key = "other"
