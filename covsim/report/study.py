"""A study's page, and what the terminal shows of it."""

import os
import re
import shlex
from collections.abc import Callable
from typing import Any

import yaml

from covsim.report import formats, tables
from covsim.report.blocks import Block, Bullets, Code, Page, Paragraph
from covsim.report.findings import Findings, listed
from covsim.report.view import RULE, SETTING, View, phrase, shown
from covsim.study.privacy import FROM_ENVIRONMENT

MEASURES = (
    "Coverage is the share of experiments whose interval holds the truth. An interval is too low if it lies wholly "
    "under the truth, and too high if over it; one that fails counts as a miss. It is illegal if it leaves the "
    "statistic's range, and degenerate if it is a point. Width is the mean over those that did not fail. "
    "Experiments are independent, and all methods see the same samples."
)


def unfinished(view: View) -> list[Paragraph]:
    stored = view.stored
    lost = "".join(f" {os.path.basename(problem)}." for problem in getattr(stored.store, "problems", []))
    text = f"Unfinished: {stored.progress:.1%} of the experiments are done, and these figures rest on them alone.{lost}"
    return [] if stored.finished else [Paragraph(text, warning=True)]


def _present(*blocks: Any) -> list[Block]:
    return [block for block in blocks if block is not None and getattr(block, "rows", True)]


def _was_given_in_python(config: dict[str, Any]) -> bool:
    """Whether it names a function or data that no file holds, and so cannot be run again from the command line."""
    return bool(re.search(r": '<[^']*>'", str(config)))


def _replay_command(view: View, folder: str) -> Callable[[int, int], str] | None:
    """None where `covsim replay` would be refused."""
    stored = view.stored
    if stored.out is None or stored.is_earlier or "scored" in stored.config or _was_given_in_python(stored.config):
        return None
    return lambda cell, experiment: f"covsim replay {shlex.quote(folder)} cell={cell} experiment={experiment}"


def page(view: View, is_beside_results: bool = False) -> Page:
    from covsim.report.figures.gallery import pictures

    stored, findings = view.stored, Findings(view)
    fixed = phrase(view.fixed((*SETTING, "B")))
    answer = [*unfinished(view), *[Paragraph(f"For {fixed}:")] * bool(fixed), Bullets(findings.sentences())]
    by_setting = findings.table() if len(findings.by_setting) > 1 else None
    replay = _replay_command(view, ".") if is_beside_results else None
    problems = _present(tables.incidents(view, replay), tables.skips(stored.manifest.skips))
    numbers = (tables.by_method(view), tables.main(view), tables.further(view), tables.estimators(view))
    sections = {
        "Answer": _present(*answer, *map(Paragraph, stored.notes), by_setting, Paragraph(RULE)),
        "Beside the source": _present(tables.against_source(view)),
        "Design": _design(view),
        "Tables": _present(*numbers),
        "Figures": _present(*pictures(view)),
        "Failures and skips": problems or [Paragraph("No experiment failed, and nothing was skipped.")],
        "How to rerun": _rerun(view),
    }
    return Page(
        stored.config.get("title") or stored.name, {name: blocks for name, blocks in sections.items() if blocks}
    )


def _values(view: View, name: str) -> str:
    values = [shown(name, value) for value in view.all_cells[name].dropna().unique().tolist()]
    return listed(values if len(values) <= 12 else [*values[:10], f"{len(values) - 10:,} more"])


def _design(view: View) -> list[Block]:
    config, described = view.stored.config, view.stored.manifest.descriptions
    aims = config.get("aims") or "To measure how often each method's interval holds the truth, and how wide it is."
    blocks: list[Block] = [Paragraph(f"Aims. {aims}")]
    for heading, group in (
        ("Populations", "population"),
        ("Estimands", "statistic"),
        ("Schemes", "scheme"),
        ("Methods", "method"),
    ):
        if values := _values(view, group):
            blocks.append(Paragraph(f"{heading}: {values}."))
            items = [f"{name}: {text.replace('`', '')}" for name, text in described.get(group, {}).items() if text]
            blocks += [Bullets(items[:30])] * bool(items)
    sizes = [f"{name}: {values}" for name in ("n", "B", "level") if (values := _values(view, name))]
    return [*blocks, Paragraph(f"Axes. {'; '.join(sizes)}."), Paragraph(f"Measures. {MEASURES}")]


def _without_folders(value: Any) -> Any:
    """A page gets passed on; where its author keeps their files is not its business."""
    if isinstance(value, dict):
        return {key: _without_folders(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_folders(item) for item in value]
    return os.path.basename(value) if isinstance(value, str) and os.path.isabs(value) else value


def _escaped(value: object) -> object:
    """Hydra would take `${` for a reference. One to the environment is meant as such."""
    if isinstance(value, dict):
        return {key: _escaped(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_escaped(item) for item in value]
    return value.replace("${", r"\${") if isinstance(value, str) and FROM_ENVIRONMENT not in value else value


def as_yaml(config: object) -> str:
    return yaml.safe_dump(_escaped(config), sort_keys=False, allow_unicode=True, default_flow_style=None, width=100)


def _rerun(view: View) -> list[Block]:
    manifest = view.stored.manifest
    config = {key: value for key, value in manifest.config.items() if key not in ("reference", "aims", "title")}
    text = as_yaml(_without_folders(config))
    each = [", ".join(f"{name} {version}" for name, version in one.items()) for one in view.stored.versions]
    versions = "; and in part with ".join(each)
    if "scored" in config:
        return [Paragraph(f"These limits were computed elsewhere, and scored by `covsim score` with {versions}.")]
    how = "Save this as study.yaml, beside any files that it names, and run: covsim run study.yaml"
    if _was_given_in_python(config):
        how += ". What stands in angle brackets was given in Python, and must be passed again"
    return [Paragraph(f"{how}. It was run with {versions}."), Code(text)]


def terminal(view: View, can_replay: bool, most: int = 200) -> str:
    """The table, then whatever the reader must not miss. `can_replay` if this process holds the study's code."""
    stored = view.stored
    parts = [formats.wrapped(warning.text) for warning in unfinished(view)]
    parts.append(formats.as_text(tables.main(view, brief=True).head(most, "summary.csv")))
    if source := tables.against_source(view):
        parts.append(formats.as_text(source))
    notes = stored.notes
    skips = tables.skips(stored.manifest.skips)
    notes += [f"Skipped {what}: {why}." for what, why in (skips.rows if skips else [])]
    if notes:
        parts.append("\n".join(formats.wrapped(note, "  ") for note in notes[:40]))
    replay = _replay_command(view, relative(stored.out or "."))
    if replay is None and can_replay:
        replay = "result.replay({1}, cell={0})".format
    if incidents := tables.incidents(view, replay):
        lines = []
        for kind, message, method, count, _, *how in incidents.rows[:20]:
            lines.append(formats.wrapped(f"{count} x {kind} in {method}: {message}", "  "))
            lines += [f"  {formats.printable(command)}" for command in how]
        parts.append("\n".join(lines))
    return "\n\n".join(parts)


def relative(path: Any) -> str:
    """As short as it can be and still work from the current folder."""
    whole, here = os.path.abspath(path), os.getcwd()
    return os.path.relpath(whole) if whole.startswith(here + os.sep) else whole
