"""`skip=` and `accept=`."""

from functools import partial

import numpy as np
import pytest
from faults import t_interval

import covsim

audit = partial(covsim.audit, like="t", workers=1)


def rounded(sample, level, fault=None):
    return np.round(t_interval(sample, level, fault), 2)


@pytest.mark.ci
def test_a_cause_is_accepted_until_something_else_changes():
    (fault,) = audit(rounded).faults
    assert audit(rounded, accept=fault.name).passed
    assert not audit(partial(rounded, fault="n degrees of freedom"), accept=fault.name).passed
    assert "is gone" in str(audit(t_interval, accept=fault.name))


@pytest.mark.ci
def test_a_fault_without_a_cause_is_accepted_until_its_size_changes():
    (fault,) = audit(partial(t_interval, fault="n degrees of freedom")).faults
    assert audit(partial(t_interval, fault="n degrees of freedom"), accept=fault.name).passed
    assert not audit(partial(t_interval, fault="z for t"), accept=fault.name).passed


@pytest.mark.ci
def test_a_check_is_turned_off():
    function = partial(t_interval, fault="longer table")
    assert [fault.check for fault in audit(function, like="z").faults] == ["levels"]
    assert "not levels" in audit(function, like="z", skip="levels").checked
    assert audit(function, like="z", skip="levels").passed


@pytest.mark.parametrize("key", ["skip", "accept"])
def test_an_unknown_name_is_refused(key):
    with pytest.raises(covsim.InputError, match=f"in {key}: 'scael'"):
        audit(t_interval, **{key: "scael"})
