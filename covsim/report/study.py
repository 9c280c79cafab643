"""A study's page, and what the terminal shows of it."""

import os
import re
import shlex
from collections.abc import Callable
from typing import get_args

from covsim.report import formats, tables
from covsim.report.answer import Answer
from covsim.report.blocks import Block, Bullets, Code, Page, Paragraph, Passage, Picture, Table
from covsim.report.findings import Findings
from covsim.report.methods_text import methods_paragraph
from covsim.report.sentences import findings_of
from covsim.report.verdicts import RULE, SIZE_RULE
from covsim.report.view import View
from covsim.results.measures import Place
from covsim.study.entries import ConfigData
from covsim.study.labels import QUESTION, phrase
from covsim.study.privacy import with_texts_changed
from covsim.wording import printable, relative
lazy from covsim.report.figures.answers import answer_pictures
lazy from covsim.report.figures.gallery import pictures

BRACKETS = "Monte Carlo errors are in brackets."
FOR_A_PAPER = (
    "Each figure and table has its downloads in its caption, and they work wherever this page is sent. The LaTeX needs "
    "booktabs alone. This paragraph is for a methods section."
)
OTHER_COLUMNS = {
    "truth": "The value that the method aims at.",
    "failed": "The share of experiments in which the method gave nothing.",
    "n, B": "The size of each sample, and the number of resamples that are drawn from it.",
}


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


def replay_call(cell: int, experiment: int) -> str:
    """How to rebuild an experiment in Python."""
    return f"result.replay({experiment}, cell={cell})"


def _answer(view: View, answer: Answer) -> list[Block]:
    """The first screen: what to use, and the figure that shows it."""
    if solved := tables.solutions(view):
        return [*unfinished(view), solved, *map(Paragraph, view.stored.notes)]
    fixed = phrase(view.fixed(("population", "n", *QUESTION)))
    level = phrase(view.fixed(["level"]))
    about = [
        f"For {fixed}." if fixed else "",
        f"The level is {level}." if level else "",
        "At the largest B." if view.compares_B else "",
    ]
    has_errors = any(re.search(r"\d \(\d", line) for line in answer.sentences)
    said: list[Block] = (
        [Bullets(answer.sentences), Paragraph(" ".join(filter(None, [*about, BRACKETS if has_errors else ""])))]
        if answer.lines
        else []
    )
    by_setting = tables.answers(view, answer.table) if len(answer.table) > len(answer.lines) else None
    return _present(*unfinished(view), *said, *answer_pictures(answer), *map(Paragraph, view.stored.notes), by_setting)


def page(view: View, answer: Answer, is_beside_results: bool = False) -> Page:
    """`is_beside_results` if it will lie in the results' own folder, from which experiments can be replayed."""
    stored, findings = view.stored, Findings(view)
    is_solved = tables.solutions(view) is not None
    by_method = Bullets(lines) if not is_solved and (lines := findings_of(view)) else None
    rules = [Paragraph(RULE)] if len(view.cells) else []
    if view.done.test_verdict.any():
        rules.append(Paragraph(SIZE_RULE))
    by_setting = findings.table() if len(findings.by_setting) > 1 and not is_solved else None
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
    first = _answer(view, answer)
    sections: dict[str, list[Block]] = {
        "Answer": first,
        "Beside the source": _present(tables.against_source(view)),
        "Figures": _present(*pictures(view)),
        "Tables": _present(*numbers),
        "Each method": _present(by_method, by_setting),
        "For a paper": [Paragraph(FOR_A_PAPER), Passage("methods", methods_paragraph(view))],
        "Definitions": [*_definitions(view), *rules],
        "Failures and skips": problems or [Paragraph("No experiment failed, and nothing was skipped.")],
        "How to rerun": _rerun(view),
    }
    title = stored.config.get("title") or stored.name
    is_led_by_figure = any(isinstance(block, Picture) for block in first)
    return Page(title, {name: blocks for name, blocks in sections.items() if blocks}, is_led_by_figure)


def _definitions(view: View) -> list[Block]:
    """Of the labels and of the measures."""
    described = view.stored.manifest.descriptions
    labels = [
        f"{name} ({group}): {text.replace('`', '')}"
        for group in ("population", "statistic", "scheme", "method")
        for name, text in list(described.get(group, {}).items())[:30]
        if text and name != "value"
    ]
    measures = [one for place in get_args(Place) for one in tables.measures_in(view, view.all_cells, place)]
    terms = {one.name.replace("_", " "): one.description for one in measures} | OTHER_COLUMNS
    return [*([Bullets(labels)] if labels else []), Bullets([f"{name}: {text}" for name, text in terms.items()])]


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


def terminal(view: View, answer: Answer, can_replay: bool, most: int = 200) -> str:
    """The table, then what must not be missed, and the answer. `can_replay` if this process holds the study's code."""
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
        replay = replay_call
    if incidents := tables.incidents(view, replay):
        lines = []
        for kind, message, method, count, _, *how in incidents.rows[:20]:
            lines.append(formats.wrapped(f"{count} x {kind} in {method}: {message}", "  "))
            lines += [f"  {printable(command)}" for command in how]
        parts.append("\n".join(lines))
    if not solved and answer.lines:
        parts.append("\n".join(formats.wrapped(line, "  ") for line in answer.sentences))
    return "\n\n".join(parts)
