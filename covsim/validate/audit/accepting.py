"""Checks that are turned off, and faults that are known: `skip=` and `accept=`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from covsim.errors import unknown
from covsim.validate.audit.findings import Finding

CHECKS = (
    "limits", "scatter", "ties", "scale", "shift", "reflection", "row order", "levels", "nesting", "repeatability",
    "failures", "degenerate data", "missing value", "coverage",
)  # fmt: skip
_WITH_SIZE = re.compile(r"(.+?)(?:_(-?\d[\d.e+-]*))?")


def skipped(names: Sequence[str]) -> list[str]:
    """As findings spell them."""
    checks = [name.replace("_", " ").lower() for name in names]
    for name in (name for name in checks if name not in CHECKS):
        raise unknown("check in skip:", name.replace(" ", "_"), [check.replace(" ", "_") for check in CHECKS])
    return checks


def parts_of(name: str) -> tuple[str, float | None] | None:
    """The check and the size in a name such as `scale_0.4`; None for the name of a cause."""
    match = _WITH_SIZE.fullmatch(name)
    if not match or match[1].replace("_", " ") not in CHECKS:
        return None
    return match[1].replace("_", " "), float(match[2]) if match[2] else None


def named(fault: Finding) -> Finding:
    """By its check and its size, unless it has a name already."""
    if fault.check == "failures" and (fault.size or 0) > 50:
        return fault  # there would be little left to guard
    name = fault.check.replace(" ", "_") + ("" if fault.size is None else f"_{float(f'{fault.size:.2g}'):g}")
    return replace(fault, name=fault.name or name)


def _is_it(fault: Finding, check: str, size: float | None) -> bool:
    if fault.check != check or size is None or fault.size is None:
        return fault.check == check
    return abs(abs(fault.size) - abs(size)) <= 0.1 * abs(size) + 4 * (fault.error or 0)


def with_accepted(findings: Sequence[Finding], names: Sequence[str]) -> Iterator[Finding]:
    """Each of those names turns one fault into a note, so long as that has kept its size."""
    unused = {name: parts for name in names if (parts := parts_of(name))}
    for finding in findings:
        name = next((name for name, parts in unused.items() if finding.fails and _is_it(finding, *parts)), None)
        if name:
            del unused[name]
            finding = replace(finding, fails=False, text=f"accepted as {name}: {finding.text}", script="")
        yield finding
    for name, (check, _) in unused.items():
        how = "has changed its size" if any(one.fails and one.check == check for one in findings) else "is gone"
        yield Finding(check, False, f"the accepted fault {name} {how}")
