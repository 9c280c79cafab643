"""A study's page, and what the terminal shows of it."""

import os
import re
import shlex
from collections.abc import Callable
from typing import get_args

from covsim.report import formats, tables
from covsim.report.blocks import Block, Bullets, Code, Page, Paragraph, Table
from covsim.report.findings import Findings
from covsim.report.sentences import findings_of
from covsim.report.verdicts import RULE, SIZE_RULE
from covsim.report.view import View
from covsim.results.measures import Place
from covsim.study.entries import ConfigData
from covsim.study.labels import QUESTION, SETTING, phrase, shown
from covsim.study.privacy import with_texts_changed
from covsim.wording import listed, printable, relative, shortened
lazy from covsim.report.figures.gallery import pictures


def unfinished(view: View) -> list[Paragraph]:
    """A warning, if experiments are missing."""
    stored = view.stored
    lost = "".join(f" {os.path.basename(problem)}." for problem in stored.store.problems)
    text = f"Unfinished: {stored.progress:.1%} of the experiments are done, and these figures rest on them alone.{lost}"
    if stored.manifest.solved and not stored.manifest.solved["rows"]:
        return [Paragraph(f"Unfinished: `solve` has not yet found its solutions.{lost}", warning=True)]
    return [] if stored.finished else [Paragraph(text, warning=True)]


def _present(*blocks: Block | None) -> list[Block]:
    return [block for block in blocks if block is not None and not (isinstance(block, Table) and not block.rows)]


def _was_given_in_python(config: ConfigData) -> bool:
    """Whether it names a function or data that no file holds, and so cannot be run again from the command line."""
    return bool(re.search(r": '<[^']*>'", str(config)))


def _replay_command(view: View, folder: str) -> Callable[[int, int], str] | None:
    """None where `covsim replay` would be refused."""
    stored = view.stored
    if (
        stored.out is None
        or stored.is_earlier
        or "scored" in stored.config
        or _was_given_in_python(stored.config | {"measure": None})
    ):
        return None
    return lambda cell, experiment: f"covsim replay {shlex.quote(folder)} cell={cell} experiment={experiment}"


def page(view: View, is_beside_results: bool = False) -> Page:
    """`is_beside_results` if it will lie in the results' own folder, from which experiments can be replayed."""
    stored, findings = view.stored, Findings(view)
    fixed = phrase(view.fixed((*SETTING, "B")))
    said = [Paragraph(f"For {fixed}:") if fixed else None, Bullets(lines)] if (lines := findings_of(view)) else []
    answer = _present(*unfinished(view), *([solved] if (solved := tables.solutions(view)) else said))
    rules = [Paragraph(RULE)] if len(view.cells) else []
    if view.done.test_verdict.any():
        rules.append(Paragraph(SIZE_RULE))
    by_setting = findings.table() if len(findings.by_setting) > 1 and not solved else None
    replay = _replay_command(view, ".") if is_beside_results else None
    problems = _present(tables.incidents(view, replay), tables.skips(stored.manifest.skips))
    numbers = [
        tables.by_method(view, "coverage"),
        tables.by_method(view, "rejection"),
        *tables.leading(view),
        tables.further(view),
    ]
    if not view.compares_estimates:
        numbers.append(tables.estimators(view))
    numbers.append(tables.estimators(view, "further estimates"))
    sections = {
        "Answer": _present(*answer, *map(Paragraph, stored.notes), by_setting, *rules),
        "Beside the source": _present(tables.against_source(view)),
        "Design": _design(view),
        "Tables": _present(*numbers),
        "Figures": _present(*pictures(view)),
        "Failures and skips": problems or [Paragraph("No experiment failed, and nothing was skipped.")],
        "How to rerun": _rerun(view),
    }
    title = stored.config.get("title") or stored.name
    return Page(title, {name: blocks for name, blocks in sections.items() if blocks})


def _values(view: View, name: str) -> str:
    values = [shown(name, value) for value in view.all_cells[name].dropna().unique().tolist()]
    return listed(shortened(values, 12))


def _usual_aims(view: View) -> str:
    parts = {
        "how near each method's estimate comes to the truth": view.compares_estimates,
        "how often each method's interval holds the truth, and how wide it is": len(view.cells),
        "how often each method rejects": view.done.rejection.notna().any(),
    }
    return f"To measure {'; and '.join(words for words, applies in parts.items() if applies) or 'the methods'}."


def _design(view: View) -> list[Block]:
    config = view.stored.config
    described = view.stored.manifest.descriptions
    aims = config.get("aims") or _usual_aims(view)
    blocks: list[Block] = [Paragraph(f"Aims. {aims}")]
    headings = {"population": "Populations", "statistic": "Estimands", "scheme": "Schemes", "method": "Methods"}
    for group, heading in headings.items():
        if (values := _values(view, group)) not in ("", "value"):
            blocks.append(Paragraph(f"{heading}: {values}."))
            if items := [f"{name}: {text.replace('`', '')}" for name, text in described.get(group, {}).items() if text]:
                blocks.append(Bullets(items[:30]))
    sizes = [
        f"{name}: {values}"
        for name in ("n", "B", "level", *QUESTION)
        if (values := _values(view, name)) not in ("", "two")
    ]
    shown_ones = [one for place in get_args(Place) for one in tables.measures_in(view, view.all_cells, place)]
    return [
        *blocks,
        Paragraph(f"Axes. {'; '.join(sizes)}."),
        Paragraph("Measures. Experiments are independent, and all methods see the same samples."),
        Bullets([f"{one.name.replace('_', ' ')}: {one.description}" for one in shown_ones]),
    ]


def _without_folder(text: str, key: str) -> str:
    """A page gets passed on; where its author keeps their files is not its business."""
    return os.path.basename(text) if os.path.isabs(text) else text


def _rerun(view: View) -> list[Block]:
    manifest = view.stored.manifest
    config = {key: value for key, value in manifest.config.items() if key not in ("reference", "aims", "title")}
    text = formats.as_yaml(with_texts_changed(config, _without_folder))
    each = [", ".join(f"{name} {version}" for name, version in one.items()) for one in view.stored.versions]
    versions = "; and in part with ".join(each)
    if "scored" in config:
        return [Paragraph(f"These limits were computed elsewhere, and scored by `covsim score` with {versions}.")]
    how = "Save this as study.yaml, beside any files that it names, and run: covsim run study.yaml"
    if manifest.solved:
        how += ". That runs every value that `covsim solve` tried, each with as many experiments"
    if _was_given_in_python(config):
        how += ". What stands in angle brackets was given in Python, and must be passed again"
    return [Paragraph(f"{how}. It was run with {versions}."), Code(text)]


def terminal(view: View, can_replay: bool, most: int = 200) -> str:
    """The table, then whatever the reader must not miss. `can_replay` if this process holds the study's code."""
    stored = view.stored
    parts = [formats.wrapped(warning.text) for warning in unfinished(view)]
    solved = tables.solutions(view)
    parts += [
        formats.as_text(table.head(most, "summary.csv"))
        for table in ([solved] if solved else tables.leading(view, brief=True))
    ]
    if source := tables.against_source(view):
        parts.append(formats.as_text(source))
    notes = [*stored.notes, *tables.skip_notes(stored.manifest.skips)]
    if notes:
        parts.append("\n".join(formats.wrapped(note, "  ") for note in notes[:40]))
    replay = _replay_command(view, relative(stored.out or "."))
    if replay is None and can_replay:
        replay = "result.replay({1}, cell={0})".format
    if incidents := tables.incidents(view, replay):
        lines = []
        for kind, message, method, count, _, *how in incidents.rows[:20]:
            lines.append(formats.wrapped(f"{count} x {kind} in {method}: {message}", "  "))
            lines += [f"  {printable(command)}" for command in how]
        parts.append("\n".join(lines))
    return "\n\n".join(parts)
