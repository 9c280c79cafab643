"""The text of a script that shows a fault without covsim: it fails until the function is mended."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from covsim import methods, usercode
from covsim.contracts import Statistic
from covsim.contracts.outcomes import LIMITS
from covsim.validate.audit.adapting import is_one_number
from covsim.validate.audit.findings import WORDS, Finding
from covsim.validate.audit.setup import Setup
from covsim.validate.audit.source_text import Source

_SCRIPT = """\"\"\"{about}\"\"\"

{head}

{cases}


def outcome(seed, case):
    np.random.seed(seed)
    result = {function}({arguments}
    )
    return {reading}


{verdict}
"""


@dataclass
class Call:
    """What a function was handed, and what it returned."""

    arguments: list[object] = field(default_factory=list)
    keywords: dict[str, object] = field(default_factory=dict)
    result: object = None


class Due(NamedTuple):
    """What right code gives for one sample."""

    value: float  # the mean of the reference's `runs`
    leeway: float  # that a rule for quantiles, or rounding, explains
    sd: float
    runs: int
    calls: int  # that the script makes
    B: int | None  # if the function draws as many resamples, and so should have that `sd`


class Claim(NamedTuple):
    """A script's last lines, and the outcomes that they read."""

    quantities: list[str]
    lines: list[str]


def _reading(result: object, name: str, term: int) -> str:
    """The expression for that outcome, in a result like this one."""
    if is_one_number(result):
        return "np.ravel(result)[0]"
    if name == "p" and hasattr(result, "pvalue"):
        own = "result.pvalue"
    elif isinstance(result, Mapping) or name in getattr(result, "axes", [()])[-1]:
        own = f"result[{name!r}]"
    elif name in getattr(result, "_fields", ()):
        own = f"result.{name}"
    elif name in LIMITS:
        pair = "result.confidence_interval" if hasattr(result, "confidence_interval") else "result"
        own = f"list({pair})[{LIMITS.index(name)}]"
    else:
        return "result"
    return f"np.ravel({own})[{term}]"


def against_due(name: str, due: Due | None, like: str) -> Claim:
    """For one case. Where nothing is `due`, it shows the outcome."""
    what = WORDS[name]
    if due is None:
        return Claim([name], [f'print("The {what} is", outcome(0, cases[0]))'])
    averaged = " on average" if due.calls > 1 else ""
    tolerance = due.leeway + 4 * due.sd * np.sqrt(1 / due.runs + 1 / due.calls)
    lines = [
        f"due = {Source().of(due.value)}  # by covsim's {like}{f', as the mean of {due.runs} runs' if due.sd else ''}",
        f"values = np.array([outcome(seed, cases[0]) for seed in range({due.calls})])",
        f'print(f"The {what} is {{values.mean():.10g}}{averaged}, and should be {{due:.10g}}.")',
        f"assert np.isclose(values.mean(), due, rtol=0, atol={tolerance:.2g})",
    ]
    if due.B and due.calls > 1:
        lines.append(f'print(f"Its sd is {{values.std():.2g}}, where {due.B} resamples give {due.sd:.2g}.")')
        lines.append(f"assert values.std() <= {1.5 * due.sd:.2g}")
    return Claim([name], lines)


def moves_by(name: str, due: float | None, leeway: float, calls: int) -> Claim:
    """From the first case to the second, with the same seeds. Where nothing is `due`, it shows the move."""
    lines = [
        f"moves = np.array([outcome(seed, cases[1]) - outcome(seed, cases[0]) for seed in range({calls})])",
        f'print(f"From the first case to the second, the {WORDS[name]} moves by {{moves.mean():.10g}}.")',
    ]
    if due is not None:
        lines.append(f"assert not abs(moves.mean() - {due!r}) > {leeway:.2g} + 4 * moves.std() / len(moves) ** 0.5")
    return Claim([name], lines)


def holds_level(quantities: list[str], truths: list[float], level: float, at_least: bool) -> Claim:
    """For many cases."""
    lines = [f"{', '.join(quantities)} = np.transpose([outcome(seed, case) for seed, case in enumerate(cases)])"]
    tests = {"low": "(low <= truth)", "high": "(truth <= high)", "p": f"(p > {1 - level:.6g})"}
    if quantities != ["p"]:
        lines.append(f"truth = {Source().of(truths if len(set(truths)) > 1 else truths[0])}")
    most = 1 if at_least else (1 + level) / 2
    lines += [
        f"share = np.mean({' & '.join(tests[name] for name in quantities)})",
        f'print(f"It is right for {{share:.1%}} of the samples, at the level {level:g}.")',
        f"assert {level - (1 - level) / 2:.6g} <= share <= {most:.6g}",
    ]
    return Claim(quantities, lines)


def script_for(
    finding: Finding, setup: Setup, statistic: Statistic, calls: Sequence[Call], term: int, claim: Claim
) -> tuple[str, str]:
    """The script that repeats those calls; and, if they are many, the module `audit_samples` that holds their data."""
    assert isinstance(setup.written, methods.Function)
    source, first = Source(), calls[0]
    positional = list(usercode.parameters_of(setup.written.call))[: len(first.arguments)]
    positional += [f"argument_{place}" for place in range(len(positional), len(first.arguments))]
    by_name = [dict(zip(positional, call.arguments, strict=True)) | call.keywords for call in calls]
    function, varying, arguments = source.of(setup.written.call), [], []
    for name, value in by_name[0].items():
        if isinstance(value, np.random.Generator):
            text = "np.random.default_rng(seed)"
        elif name == "statistic" and callable(value):
            text = source.of(value) if value is setup.adapter.statistic else source.statistic(statistic)
        elif getattr(value, "shape", ()) or (is_one_number(value) and any(one[name] != value for one in by_name)):
            text = f"case[{name!r}]" + ("" if is_one_number(value) else ".copy()")
            varying.append(name)
        else:
            text = source.of(value)
        arguments.append(f"\n        {text if name in positional else f'{name}={text}'},")

    are_many = len(calls) > 2
    data = Source() if are_many else source
    rows = [data.of({name: one[name] for name in varying}) + "," for one in by_name]
    if not are_many:
        rows = [textwrap.fill(row, 104, subsequent_indent="    ", break_on_hyphens=False) for row in rows]
    cases = "cases = [\n" + textwrap.indent("\n".join(rows), "    ") + "\n]"
    text = _SCRIPT.format(
        about=textwrap.fill(f"{setup.name}: {finding.text}.".replace("\\", "/").replace('"', "'"), 110),
        head=source.head,
        cases="from audit_samples import cases  # beside this script" if are_many else cases,
        function=function,
        arguments="".join(arguments),
        reading=", ".join(_reading(first.result, name, term) for name in claim.quantities),
        verdict="\n".join(claim.lines),
    )
    return text, f"{data.head}\n\n{cases}\n" if are_many else ""
