"""The commands. Each imports what it needs only when it runs, so that `--help` answers at once."""

import shlex
import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

import covsim
from covsim.cli.entry import Interrupted
from covsim.errors import InputError, unknown
from covsim.wording import printable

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
        print(f"covsim {covsim.__version__}")
        raise typer.Exit


@app.callback()
def _options(version: Annotated[bool, typer.Option("--version", callback=_version, is_eager=True)] = False) -> None:
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {printable(message)}\n"


def _split(words: list[str] | None) -> tuple[str | None, list[str]]:
    """The study, if the first word is one, and the overrides."""
    first, *rest = words or ["="]
    is_study = Path(first).is_file() if len(first) < 1000 and "=" in first else "=" not in first and first[:1] != "~"
    return (first, rest) if is_study or first.startswith("~/") else (None, words or [])


def _keywords(words: list[str] | None) -> dict[str, Any]:
    """For commands whose values are all plain text."""
    for word in words or []:
        if "=" not in word:
            raise InputError(f"Cannot read {word!r}: write key=value.")
    return dict(word.split("=", 1) for word in words or [])


def _show(result: Any) -> None:
    from covsim.report.study import relative

    print(result)
    if result.out:
        print(f"\nReport: {printable(relative(result.out / 'report.html'))}")


def _or_exit(passed: bool) -> None:
    if not passed:
        raise typer.Exit(1)


def _again(resume: bool) -> str:
    words = ["covsim", *sys.argv[1:]]
    words = [*(word for word in words if not word.startswith("resume=")), "resume=true"] if resume else words
    return f"What was done is stored. To continue:\n  {shlex.join(words)}"


@app.command()
def run(words: StudyWords = None, multirun: Multirun = False) -> None:
    """Run a study: a shipped one, a YAML file, or the overrides alone.

    \b
    covsim run expenditure
    covsim run population=normal,lognormal statistic=mean method=t,bca n=25,200
    """
    from covsim.study.config import configure

    config = configure(*_split(words))
    from covsim.study.building import build

    study = build(config)
    from covsim.api.execution import execute
    from covsim.api.resuming import default_folder

    out, progress = study.settings.out or str(default_folder(study)), study.settings.progress is not False
    study.settings = study.settings.model_copy(update={"out": out, "progress": progress})
    again = _again(resume=study.has_user_code)
    try:
        _show(execute(study, isolate=True))
    except KeyboardInterrupt:
        raise Interrupted(again) from None


@app.command()
def plan(words: StudyWords = None, multirun: Multirun = False) -> None:
    """Show a study's resolved config, cells and skips, and what it will cost."""
    study, overrides = _split(words)
    print(covsim.plan(study, overrides=overrides))


@app.command("list")
def list_(group: Annotated[str | None, typer.Argument(metavar="[GROUP]", show_default=False)] = None) -> None:
    """List the built-ins and studies, with their parameters."""
    from covsim.cli.listing import listing

    print(listing(group))


@app.command()
def report(folder: Annotated[Path, typer.Argument(metavar="DIR")], words: Words = None) -> None:
    """Render stored results again, finished or not. markdown=DIR writes an edition for a repository."""
    keys = _keywords(words)
    for key in keys.keys() - {"markdown", "out"}:
        raise unknown("key", key, ["markdown", "out"])
    result = covsim.load(folder)
    written = result.report(**keys)
    print(f"{result}\n\nReport: {printable(written)}")


@app.command()
def replay(folder: Annotated[Path, typer.Argument(metavar="DIR")], words: Words = None) -> None:
    """Rebuild one experiment: its sample, replicates, limits and error.

    \b
    covsim replay outputs/study method=bca n=25 experiment=17
    covsim replay outputs/study cell=3 experiment=17 out=DIR
    """
    keys = _keywords(words)
    out = keys.pop("out", None)
    for key in keys.keys() & {"cell", "experiment"}:
        keys[key] = int(keys[key]) if keys[key].isdecimal() else keys[key]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The run .* is unfinished")
        rebuilt = covsim.load(folder).replay(**keys)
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
    from covsim.own_data.intervals import analyse

    _show(analyse(file, overrides=words or []))


@app.command()
def audit(function: Annotated[str, typer.Argument(metavar="MODULE:FUNCTION")], words: Words = None) -> None:
    """Check someone's interval code against covsim's own.

    \b
    covsim audit my_module:my_bca like=bca statistic=mean
    """
    verdict = covsim.audit(function, overrides=words or [])
    _show(verdict)
    _or_exit(verdict.passed)


@app.command()
def check(words: StudyWords = None) -> None:
    """Compare a study's coverage with the one stored in baseline=FILE; update=true writes it."""
    study, overrides = _split(words)
    verdict = covsim.check(study, overrides=overrides)
    print(verdict)
    _or_exit(verdict.passed)


@app.command()
def export(words: StudyWords = None) -> None:
    """Write a study's samples to out=DIR, as format=csv or parquet, for use in another language."""
    study, overrides = _split(words)
    from covsim.validate.exporting import write_samples

    path, notes = write_samples(study, overrides, {})
    print(printable("\n".join([*notes, f"Samples: {path}"])))


@app.command()
def score(file: Annotated[Path, typer.Argument(metavar="FILE")], words: Words = None) -> None:
    """Score limits computed elsewhere: for the exported samples=DIR, or against a column of truths."""
    from covsim.validate.scoring import score_into

    _show(score_into(Path("outputs", "scored"), file, words or [], {}))
