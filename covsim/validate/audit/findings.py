"""An audit's findings, for a person and for a program."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from covsim.report import formats, output
from covsim.report.blocks import Block, Bullets, Code, Page, Paragraph, Table
from covsim.validate.audit.references import Reference
from covsim.wording import listed, number, with_error

WORDS = {"low": "lower limit", "high": "upper limit", "se": "standard error", "p": "p-value"}


@dataclass
class Example:
    """A sample that shows a finding, with the limits (or the se, or p) that were given and those that were due."""

    sample: dict[str, list[float | str]]
    level: float
    yours: list[float]
    reference: list[float] | None = None
    traceback: str = ""  # if it raised

    def __str__(self) -> str:
        def shown(values: Sequence[float | str]) -> str:
            finite = [x for x in values if isinstance(x, float) and math.isfinite(x)]
            spread = max(finite, default=0) - min(finite, default=0)
            digits = 4 + (int(math.log10(max(map(abs, finite)) / spread) + 1) if spread else 3)
            return f"[{', '.join(f'{x:.{min(digits, 17)}g}' if isinstance(x, float) else repr(x) for x in values)}]"

        lines = [f"{name} = {shown(x[:60])}{' ...' if len(x) > 60 else ''}" for name, x in self.sample.items()]
        if self.traceback:
            return "\n".join([*lines, f"at level {self.level:g} it raised:", self.traceback.rstrip()])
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
    script: str = ""  # that shows a fault without covsim
    name: str = ""  # by which a fault is accepted
    cause: str = ""
    script_samples: str = field(default="", repr=False)  # a module that the script imports, if they are many


def sized(size: float, error: float) -> str:
    """With its error in brackets, unless that is next to nothing."""
    return with_error(size, error) if error > 1e-4 * abs(size) else number(size, 2)


def _sentence(text: str) -> str:
    return text.rstrip(".") + "."


@dataclass
class Audit:
    """What `covsim.audit` found. `fitted` is the faulty method whose outcomes the function gives, if one was found."""

    subject: str
    against: str
    findings: list[Finding]
    checked: list[str] = field(default_factory=list)
    table: Table | None = None
    command: str = ""
    settings: Mapping[str, object] = field(default_factory=dict)  # the seed and B
    versions: Mapping[str, str] = field(default_factory=dict)
    fitted: Reference | None = None
    accepted: Sequence[str] = ()  # the known faults that it has
    out: Path | None = None

    @property
    def faults(self) -> list[Finding]:
        """The findings that fail it."""
        return [finding for finding in self.findings if finding.fails]

    @property
    def causes(self) -> list[str]:
        """Those that fit, each once."""
        return list(dict.fromkeys(fault.cause for fault in self.faults if fault.cause))

    @property
    def passed(self) -> bool:
        """Whether no finding is a fault."""
        return not self.faults

    def __bool__(self) -> bool:
        return self.passed

    @property
    def headline(self) -> str:
        """The verdict, in one line."""
        if self.passed:
            but = f", but for what is accepted: {listed(list(self.accepted))}" if self.accepted else ""
            return f"PASS: {self.subject} agrees with {self.against}{but}."
        return f"FAIL: {self.subject} differs from {self.against}."

    @property
    def _acceptance(self) -> list[Paragraph]:
        names = list(dict.fromkeys(fault.name for fault in self.faults if fault.name))
        return [Paragraph(f"If that is known and meant, add {', '.join(names)} to accept=.")] if names else []

    @property
    def _notes(self) -> list[str]:
        return [_sentence(f"Note ({one.check}): {one.text}") for one in self.findings if not one.fails]

    def __repr__(self) -> str:
        lines = [formats.wrapped(self.headline), *(formats.wrapped(f"Cause: {cause}.", "  ") for cause in self.causes)]
        for fault in self.faults:
            lines.append(formats.wrapped(_sentence(f"Fault ({fault.check}): {fault.text}"), "  "))
            for line in str(fault.example or "").splitlines():
                lines.append("    " + formats.wrapped(line, "      ") if line[:1] != " " else "    " + line)
        rest = [*(one.text for one in self._acceptance), *self._notes, f"Checked: {'; '.join(self.checked)}."]
        return "\n".join([*lines, *(formats.wrapped(text, "  ") for text in rest)])

    def _page(self) -> Page:
        verdict: list[Block] = [Paragraph(self.headline, warning=not self.passed)]
        unexplained = [_sentence(f"Fault ({one.check}): {one.text}") for one in self.faults if not one.cause]
        if self.faults:
            verdict.append(Bullets([*(f"Cause: {cause}." for cause in self.causes), *unexplained]))
        sections = {"Verdict": [*verdict, *self._acceptance]}
        for place, fault in enumerate(self.faults, 1):
            blocks: list[Block] = [Paragraph(_sentence(fault.text[:1].upper() + fault.text[1:]))]
            blocks += [Code(str(fault.example))] if fault.example else []
            if fault.script:
                blocks += [
                    Paragraph(f"This script, scripts/fault_{place}.py, shows it without covsim."),
                    Code(fault.script),
                ]
            sections[f"Fault {place}: {fault.check}"] = blocks
        if self._notes:
            sections["Notes"] = [Bullets(self._notes)]
        versions = listed([f"{name} {version}" for name, version in self.versions.items()])
        settings = listed([f"{name}={value}" for name, value in self.settings.items()])
        sections["What was run"] = [
            Code(self.command),
            Paragraph(f"It ran with {settings}, on {versions}."),
            Paragraph(f"Checked: {'; '.join(self.checked)}."),
            *filter(None, [self.table]),
        ]
        return Page(f"{'PASS' if self.passed else 'FAIL'}: audit of {self.subject}", sections)

    def write(self, out: Path) -> None:
        """Write `audit.json`, a page, and a script for each fault."""
        values = {"passed": self.passed, "subject": self.subject, "against": self.against, "causes": self.causes}
        findings = [{key: one for key, one in asdict(f).items() if key != "script_samples"} for f in self.findings]
        values |= {"findings": findings, "checked": self.checked}
        values |= {"command": self.command, **self.settings, "versions": self.versions}
        # JSON has no NaN or infinity, so those are written as null.
        as_json = json.loads(json.dumps(values), parse_constant=lambda _: None)
        output.write(out / "audit.json", json.dumps(as_json, indent=1))
        scripts = {f"fault_{place}.py": fault.script for place, fault in enumerate(self.faults, 1) if fault.script}
        if samples := "".join(fault.script_samples for fault in self.faults):  # one fault at most has any
            scripts["audit_samples.py"] = samples
        output.replace_all(out / "scripts", scripts)
        output.write_page(self._page(), out)
        self.out = out
