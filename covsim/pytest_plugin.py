"""The `coverage_baseline` fixture. Until a test uses it, this imports nothing but pytest."""

import re
import zlib
from collections.abc import Callable
from typing import Any

import pytest

import covsim


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--covsim-update", action="store_true", help="write covsim's coverage baselines anew")


@pytest.fixture
def coverage_baseline(request: pytest.FixtureRequest) -> Callable[..., Any]:
    """Call it as you would `covsim.run`. It fails if the result differs from this test's stored baseline."""
    calls = 0

    def compare(study: Any = None, /, **keys: Any) -> Any:
        __tracebackhide__ = True
        nonlocal calls
        calls += 1
        test = request.node.nodeid.partition("::")[2].replace("::", ".") + f".{calls}" * (calls > 1)
        safe = re.sub(r"[^\w.\[\]-]", "_", test)[:120]
        # Two names must not become one file.
        name = f"{request.path.stem}.{safe}" + f".{zlib.crc32(test.encode()):08x}" * (safe != test)
        keys.setdefault("baseline", request.path.parent / "baselines" / f"{name}.tsv")
        update = request.config.getoption("--covsim-update")
        if not update and not (request.config.invocation_params.dir / keys["baseline"]).exists():
            pytest.fail(
                f"There is no baseline {keys['baseline']}. Write it with: pytest --covsim-update", pytrace=False
            )
        verdict = covsim.check(study, update=update, **keys)
        if not verdict.passed:
            raise AssertionError(f"{verdict}\nIf the change is meant, run: pytest --covsim-update")
        return verdict

    return compare
