"""An audit's findings, for a person and for a program."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from covsim.report import formats, output
from covsim.report.blocks import Block, Bullets, Code, Page, Paragraph, Table
from covsim.wording import number, with_error


@dataclass
class Example:
    """A sample that shows a finding, with the limits that were given and those that were due."""

    sample: dict[str, list[float | str]]
    level: float
    yours: list[float]
    reference: list[float] | None = None

    def __str__(self) -> str:
        def shown(values: Sequence[float | str]) -> str:
            finite = [x for x in values if isinstance(x, float) and math.isfinite(x)]
            spread = max(finite, default=0) - min(finite, default=0)
            digits = 4 + (int(math.log10(max(map(abs, finite)) / spread) + 1) if spread else 3)
            return f"[{', '.join(f'{x:.{min(digits, 17)}g}' if isinstance(x, float) else repr(x) for x in values)}]"

        lines = [f"{name} = {shown(x[:60])}{' ...' if len(x) > 60 else ''}" for name, x in self.sample.items()]
        due = f", not {shown(self.reference)}" if self.reference else ""
        return "\n".join([*lines, f"at level {self.level:g} it gave {shown(self.yours)}{due}"])


@dataclass
class Finding:
    """Something that one of the checks saw."""

    check: str
    fails: bool  # otherwise it is a note
    text: str
    size: float | None = None  # in standard errors, or in points for shares of experiments
    error: float | None = None
    example: Example | None = None


def sized(size: float, error: float) -> str:
    """With its error in brackets, unless that is next to nothing."""
    return with_error(size, error) if error > 1e-4 * abs(size) else number(size, 2)


@dataclass
class Audit:
    """What `covsim.audit` found."""

    subject: str
    against: str
    findings: list[Finding]
    causes: list[str] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)
    table: Table | None = None
    out: Path | None = None

    @property
    def passed(self) -> bool:
        """Whether no finding is a fault."""
        return not any(finding.fails for finding in self.findings)

    def __bool__(self) -> bool:
        return self.passed

    @property
    def headline(self) -> str:
        """The verdict, in one line."""
        if self.passed:
            return f"PASS: {self.subject} agrees with {self.against}."
        return f"FAIL: {self.subject} differs from {self.against}."

    def _blocks(self, most: int) -> list[Paragraph | Code]:
        blocks: list[Paragraph | Code] = [Paragraph(f"Likely cause: {cause}.", warning=True) for cause in self.causes]
        failures = [finding for finding in self.findings if finding.fails]
        for at, finding in enumerate(failures[:most]):
            blocks.append(Paragraph(f"Fault ({finding.check}): {finding.text.rstrip('.')}."))
            is_first = all(earlier.check != finding.check for earlier in failures[:at])
            if finding.example and is_first:
                blocks.append(Code(str(finding.example)))
        if len(failures) > most:
            blocks.append(Paragraph(f"... and {len(failures) - most} more; out=DIR has all."))
        blocks += [Paragraph(f"Note ({f.check}): {f.text.rstrip('.')}.") for f in self.findings if not f.fails]
        return [*blocks, Paragraph(f"Checked: {'; '.join(self.checked)}.")]

    def __repr__(self) -> str:
        lines = [formats.wrapped(self.headline)]
        for block in self._blocks(8):
            if isinstance(block, Code):
                lines += ["    " + formats.wrapped(line, "      ") for line in block.text.splitlines()]
            else:
                lines.append(formats.wrapped(block.text, "  "))
        return "\n".join(lines)

    def write(self, out: Path) -> None:
        """Write `audit.json` and a page."""
        values = {"passed": self.passed, "subject": self.subject, "against": self.against, "causes": self.causes}
        values |= {"findings": [asdict(finding) for finding in self.findings], "checked": self.checked}
        # JSON has no NaN or infinity, so those are written as null.
        as_json = json.loads(json.dumps(values), parse_constant=lambda _: None)
        output.write(out / "audit.json", json.dumps(as_json, indent=1))
        sections: dict[str, list[Block]] = {"Verdict": [Bullets([self.headline]), *self._blocks(200)]}
        if self.table:
            sections["Cells"] = [self.table]
        output.write_page(Page(f"Audit of {self.subject}", sections), out)
        self.out = out
