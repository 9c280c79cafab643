"""Words on the command line, against Hydra's own parser."""

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import example, given
from hypothesis import strategies as st

from covsim.study import overrides, spelling


@given(st.lists(st.from_regex(r"[0-9a-fA.]{1,4}|true|null|inf|nan|nan_x|True", fullmatch=True), min_size=1, max_size=3))
@example(["1e4", "0.50", "007", "e5", "false"])
@example(["1e4", "0.50", "25", "e5", "infinite"])
@pytest.mark.ci
def test_plain_values_are_read_as_hydra_reads_them(parts):
    theirs = OverridesParser.create().parse_override(f"key={','.join(parts)}")
    (ours,) = overrides.parse([f"key={','.join(parts)}"])
    value = spelling.settled(ours.value, object, "key")
    assert repr(value) == repr({"sweep": list(theirs.sweep_iterator())} if len(parts) > 1 else theirs.value())
