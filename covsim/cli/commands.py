"""The commands. What each needs is imported only when it runs, so that `--help` answers at once."""

import shlex
import sys
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Protocol

import typer

from covsim.cli.entry import Interrupted
from covsim.errors import InputError, unknown
from covsim.version import __version__
from covsim.wording import printable, relative
lazy from covsim.api.cost import plan_of
lazy from covsim.api.execution import execute_as_command
lazy from covsim.api.preparing import checked_study
lazy from covsim.api.result import load
lazy from covsim.api.solving import solver_for
lazy from covsim.cli.listing import listing
lazy from covsim.own_data.intervals import analysis_of
lazy from covsim.validate.audit import auditing
lazy from covsim.validate.baselines import checking
lazy from covsim.validate.exporting import write_samples
lazy from covsim.validate.scoring import score_into

app = typer.Typer(
    help="Measure whether confidence intervals cover as often as they claim.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
StudyWords = Annotated[list[str] | None, typer.Argument(metavar="[STUDY] [key=value ...]", show_default=False)]
Words = Annotated[list[str] | None, typer.Argument(metavar="[key=value ...]", show_default=False)]
Multirun = Annotated[bool, typer.Option("-m", "--multirun", help="Changes nothing: every axis is always swept.")]


def _version(asked: bool) -> None:
    if asked:
        print(f"covsim {__version__}")
        raise typer.Exit


@app.callback()
def _options(version: Annotated[bool, typer.Option("--version", callback=_version, is_eager=True)] = False) -> None:
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {printable(message)}\n"


def _split(words: list[str] | None) -> tuple[str | None, list[str]]:
    """The study, if the first word is one, and the overrides."""
    if not words:
        return None, []
    first, *rest = words
    if "=" in first:  # which a file's name may hold
        is_study = first.startswith("~/") or (len(first) < 1000 and Path(first).is_file())
    else:
        is_study = first.startswith("~/") or not first.startswith("~")
    return (first, rest) if is_study else (None, words)


def _keywords(words: list[str] | None) -> dict[str, str]:
    """For commands whose values are all plain text."""
    for word in words or []:
        if "=" not in word:
            raise InputError(f"Cannot read {word!r}: write key=value.")
    return dict(word.split("=", 1) for word in words or [])


class _Output(Protocol):
    @property
    def out(self) -> Path | None: ...


def _print_table(result: _Output) -> None:
    with suppress(BrokenPipeError):  # as for `head`: the report is still to be written, and the next print will tell
        print(result, flush=True)


def _name_report(result: _Output) -> None:
    if result.out:
        print(f"\nReport: {printable(relative(result.out / 'report.html'))}")


def _show(result: _Output) -> None:
    print(result)
    _name_report(result)


def _or_exit(passed: bool) -> None:
    if not passed:
        raise typer.Exit(1)


def _again(resume: bool) -> str:
    words = ["covsim", *sys.argv[1:]]
    if resume:
        words = [*(word for word in words if not word.startswith("resume=")), "resume=true"]
    return f"What was done is stored. To continue:\n  {shlex.join(words)}"


@app.command()
def run(words: StudyWords = None, multirun: Multirun = False) -> None:
    """Run a study: a shipped one, a YAML file, or the overrides alone.

    \b
    covsim run expenditure
    covsim run population=normal,lognormal statistic=mean method=t,bca n=25,200
    """
    study = checked_study(*_split(words))
    try:
        _name_report(execute_as_command(study, _print_table))
    except KeyboardInterrupt:
        raise Interrupted(_again(resume=study.has_user_code)) from None


@app.command()
def solve(words: StudyWords = None) -> None:
    """Find where a measure reaches a target, as n, B or a parameter of the population varies.

    \b
    covsim solve population=lognormal statistic=mean method=bca between=20,2000 target.coverage=0.94
    covsim solve trial.yaml vary=effect between=0,2 target.rejection=0.8
    """
    solver = solver_for(*_split(words))
    try:
        _name_report(execute_as_command(solver.study, _print_table, solver))
    except KeyboardInterrupt:
        raise Interrupted(_again(resume=solver.study.has_user_code)) from None


@app.command()
def plan(words: StudyWords = None, multirun: Multirun = False) -> None:
    """Show a study's resolved config, cells and skips, and what it will cost."""
    checked = checked_study(*_split(words))  # first, so that a mistake does not wait for the next line's imports
    print(plan_of(checked))


@app.command("list")
def list_(group: Annotated[str | None, typer.Argument(metavar="[GROUP]", show_default=False)] = None) -> None:
    """List the built-ins and studies, with their parameters."""
    print(listing(group))


@app.command()
def report(folder: Annotated[Path, typer.Argument(metavar="DIR")], words: Words = None) -> None:
    """Render stored results again, finished or not. markdown=DIR writes them as Markdown, for a repository."""
    keys = _keywords(words)
    for key in keys.keys() - {"markdown", "out"}:
        raise unknown("key", key, ["markdown", "out"])
    result = load(folder)
    written = result.report(**keys)
    print(f"{result}\n\nReport: {printable(written)}")


@app.command()
def replay(folder: Annotated[Path, typer.Argument(metavar="DIR")], words: Words = None) -> None:
    """Rebuild one experiment: its sample, replicates, outcomes and error.

    \b
    covsim replay outputs/study method=bca n=25 experiment=17
    covsim replay outputs/study cell=3 experiment=17 out=DIR
    """
    keys = _keywords(words)
    out = keys.pop("out", None)
    numbers = {key: int(keys[key]) for key in ("cell", "experiment") if keys.get(key, "").isdecimal()}
    chosen: dict[str, Any] = keys | numbers
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The run .* is unfinished")
        rebuilt = load(folder).replay(**chosen)
    print(rebuilt)
    if out:
        rebuilt.save(out)


@app.command()
def interval(file: Annotated[Path, typer.Argument(metavar="FILE")], words: Words = None) -> None:
    """Intervals for your own data.

    \b
    covsim interval costs.csv column=cost statistic=median
    covsim interval trial.csv column=cost group=arm statistic=mean_difference calibrate=true out=DIR
    """
    _show(analysis_of(file, words or []))


@app.command()
def audit(function: Annotated[str, typer.Argument(metavar="MODULE:FUNCTION")], words: Words = None) -> None:
    """Check someone's interval code against covsim's own.

    \b
    covsim audit my_module:my_bca like=bca statistic=mean
    """
    verdict = auditing.audit(function, overrides=words or [])
    _show(verdict)
    _or_exit(verdict.passed)


@app.command()
def check(words: StudyWords = None) -> None:
    """Compare a study's results with those stored in baseline=FILE; update=true writes it."""
    study, overrides = _split(words)
    verdict = checking.check(study, overrides=overrides)
    print(verdict)
    _or_exit(verdict.passed)


@app.command()
def export(words: StudyWords = None) -> None:
    """Write a study's samples to out=DIR, as format=csv or parquet, for use in another language."""
    study, overrides = _split(words)
    path, notes = write_samples(study, overrides)
    print(printable("\n".join([*notes, f"Samples: {path}"])))


@app.command()
def score(file: Annotated[Path, typer.Argument(metavar="FILE")], words: Words = None) -> None:
    """Score estimates, limits or p-values computed elsewhere: for the exported samples=DIR, or against a truth."""
    _show(score_into(Path("outputs", "scored"), file, words or []))
