"""The `coverage_baseline` fixture. Until a test uses it, this imports nothing but pytest."""

import re
import zlib
from collections.abc import Callable
from typing import Any

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    """Add `--covsim-update` and `--covsim-exceptions`."""
    parser.addoption("--covsim-update", action="store_true", help="write covsim's coverage baselines anew")
    parser.addoption("--covsim-exceptions", action="store_true", help="let that update record new exceptions")


@pytest.fixture
def coverage_baseline(request: pytest.FixtureRequest) -> Callable[..., object]:
    """Call it as you would `covsim.run`. It fails if the result differs from this test's stored baseline."""
    calls = 0

    def compare(study: Any = None, /, **keys: Any) -> object:
        __tracebackhide__ = True
        nonlocal calls
        calls += 1
        test = request.node.nodeid.partition("::")[2].replace("::", ".")
        if calls > 1:
            test += f".{calls}"
        name = re.sub(r"[^\w.\[\]-]", "_", test)[:120]
        if name != test:  # two tests must not come to share a file
            name += f".{zlib.crc32(test.encode()):08x}"
        keys.setdefault("baseline", request.path.parent / "baselines" / f"{request.path.stem}.{name}.tsv")
        update = request.config.getoption("--covsim-update")
        if not update and not (request.config.invocation_params.dir / keys["baseline"]).exists():
            pytest.fail(
                f"There is no baseline {keys['baseline']}. Write it with: pytest --covsim-update", pytrace=False
            )
        from covsim.validate.baselines.checking import check

        keys.setdefault("exceptions", request.config.getoption("--covsim-exceptions"))
        verdict = check(study, update=update, **keys)
        if not verdict.passed:
            flags = "--covsim-update --covsim-exceptions" if update or verdict.traceback else "--covsim-update"
            raise AssertionError(f"{verdict}\nIf the change is meant, run: pytest {flags}")
        return verdict

    return compare
