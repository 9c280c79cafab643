"""The progress bar and other messages, on standard error."""

import sys
import time

lazy from rich import console, progress

from covsim.runner.schedule import Schedule
from covsim.wording import duration, printable

LONG = 3600.0  # seconds
LOG_EVERY = 30.0  # seconds between lines, where there is no terminal to redraw
REWRITE_EVERY = 0.5  # seconds, in a notebook


class Progress:
    """`shown=None` shows it on a terminal or in a notebook."""

    def __init__(self, shown: bool | None) -> None:
        self.is_on_terminal = sys.stderr.isatty()
        self.is_in_notebook = "ipykernel" in sys.modules
        self.shown = (self.is_on_terminal or self.is_in_notebook) if shown is None else shown
        self.line = ""  # what a notebook shows now
        self.bar: progress.Progress | None = None
        self.started = self.logged = time.monotonic()
        self.warned = False

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        if self.bar:
            self.bar.stop()
        self._rewrite("")

    def say(self, message: str) -> None:
        """Print a line, above the bar if there is one."""
        if self.bar:
            self.bar.console.print(printable(message), markup=False, highlight=False)
        else:
            self._rewrite("")
            print(printable(message), file=sys.stderr, flush=True)

    def update(self, schedule: Schedule, workers: int) -> None:
        """Show how far the work has come, and warn once if it will take long."""
        now, left = time.monotonic(), schedule.seconds_left / workers
        if left > LONG and not self.warned and (not schedule.untimed or now - self.started > 10):
            self.warned = True
            self.say(f"This study will take about {duration(left)} on {workers} core(s). Ctrl-C stops it.")
        if not self.shown or now - self.started < 0.3:
            return
        is_known = schedule.seconds_left or not schedule.untimed
        share = schedule.spent / (schedule.spent + schedule.seconds_left or 1) if is_known else 0
        text = f"{duration(left)} left" if is_known else "timing the first experiments"
        if self.is_on_terminal:
            self._draw(share, text)
        elif now - self.logged > (REWRITE_EVERY if self.is_in_notebook else LOG_EVERY):
            self.logged = now
            show = self._rewrite if self.is_in_notebook else self.say
            show(f"{share:.0%} done, {text}")

    def _rewrite(self, line: str) -> None:
        """Over the last one. A bar would need widgets, which not every notebook has."""
        if line != self.line:
            print(f"\r{line:{len(self.line)}}", end="" if line else "\r", file=sys.stderr, flush=True)
            self.line = line

    def _draw(self, share: float, text: str) -> None:
        if self.bar is None:
            columns = (progress.BarColumn(), progress.TaskProgressColumn(), progress.TextColumn("{task.description}"))
            where = console.Console(file=sys.stderr)
            self.bar = progress.Progress(*columns, console=where, transient=True, redirect_stdout=False)
            self.bar.add_task("", total=1)
            self.bar.start()
        self.bar.update(self.bar.task_ids[0], completed=share, description=text)
