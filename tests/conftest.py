import gc

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", max_examples=40, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

pytest_plugins = ["pytester"]


def pytest_collection_finish():
    """What has been imported stays, so the garbage collector need not walk it again and again."""
    gc.freeze()


@pytest.fixture
def rng():
    return np.random.default_rng(20270102)


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty current folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def no_report(monkeypatch):
    """For tests of the store, which need not wait for figures."""
    monkeypatch.setattr("covsim.api.result.Result.bring_up_to_date", lambda self: None)


@pytest.fixture
def eager_workers(monkeypatch):
    """Start workers however little work there is; gives the pools that were started."""
    from covsim.runner.engines import LocalEngine

    pools, expect = [], LocalEngine.expect

    def eagerly(self, seconds):
        expect(self, 1e9)
        if self.pool and self.pool not in pools:
            pools.append(self.pool)

    monkeypatch.setattr(LocalEngine, "expect", eagerly)
    return pools


@pytest.fixture
def computed(monkeypatch):
    """Counts intervals as they are computed; calling it gives the count since the last call."""
    from covsim.runner import driver

    counts, real = [], driver.run_task

    def counting(cells, experiments):
        counts.append(len(cells) * len(experiments))
        return real(cells, experiments)

    def since():
        total, counts[:] = sum(counts), []
        return total

    monkeypatch.setattr(driver, "run_task", counting)
    return since


@pytest.fixture
def own_measures():
    """Measures that the test adds go when it ends."""
    from covsim.results.measures import MEASURES

    before = dict(MEASURES)
    yield
    MEASURES.clear()
    MEASURES.update(before)
