"""The summary's failures and warnings."""

import numpy as np
import pytest
from helpers import run

pytestmark = pytest.mark.usefixtures("no_report", "here")


def test_warnings_are_grouped_with_their_count():
    def noisy(sample):
        return np.log(sample[0]), np.inf

    found = run(method=noisy).incidents.set_index("kind")
    assert found.message["warning"] == "RuntimeWarning: invalid value encountered in log"
    assert found["count"]["warning"] == found["count"]["failure"] > 0
