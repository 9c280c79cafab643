"""From entries to components."""

import textwrap

import pytest
from helpers import run


def test_a_users_class_by_target(here):
    (here / "own.py").write_text(
        textwrap.dedent("""
        from covsim.contracts import Limits, Method
        class Fixed(Method):
            half: float = 1
            def limits(self, evidence, levels):
                return Limits(evidence.estimate - self.half, evidence.estimate + self.half)
    """)
    )
    assert run(method={"fixed": {"_target_": "own.Fixed", "half": 2}}).summary.width[0] == pytest.approx(4)
