"""No built-in's numbers move unnoticed, and none loses its stored results without cause."""

from functools import cache

import golden
import numpy as np
import pytest
from helpers import assert_same_summary, run

from covsim.populations import Expenditure
from covsim.study.catalogue import GROUPS, built_in_names

compute = cache(golden.compute)


@pytest.mark.parametrize("name", golden.STUDIES)
def test_numbers_and_keys_are_those_that_were_pinned(name):
    stored, (now, _) = golden.read()[name], compute(name)
    assert now.keys() == stored.keys()
    assert [label for label in stored if golden.has_moved(label, stored[label], now[label])] == []
    assert [label for label in stored if stored[label][0] != now[label][0]] == []


@pytest.mark.parametrize("group", GROUPS)
def test_every_built_in_is_pinned(group):
    labels = {label for name in golden.STUDIES for label in compute(name)[1][group].dropna()}
    assert set(built_in_names(group)) <= {label.partition("(")[0] for label in labels}


def test_a_processor_that_rounds_otherwise_draws_the_same_samples(monkeypatch):
    before, table = run(population="expenditure").summary, Expenditure.table
    monkeypatch.setattr(Expenditure, "table", lambda self: {"x": np.nextafter(table(self)["x"], 0)})
    assert_same_summary(run(population="expenditure").summary, before)
