"""The progress bar and other messages, on standard error."""

import sys
import time

lazy from rich import console, progress

from covsim.runner.schedule import Schedule
from covsim.wording import duration, printable

LONG = 3600.0  # seconds
LOG_EVERY = 30.0  # seconds between lines, where there is no terminal to redraw


class Progress:
    """`shown=None` shows it on a terminal or in a notebook."""

    def __init__(self, shown: bool | None) -> None:
        self.live = sys.stderr.isatty() or "ipykernel" in sys.modules
        self.shown = self.live if shown is None else shown
        self.bar: progress.Progress | None = None
        self.started = self.logged = time.monotonic()
        self.warned = False

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        if self.bar:
            self.bar.stop()

    def say(self, message: str) -> None:
        """Print a line, above the bar if there is one."""
        if self.bar:
            self.bar.console.print(printable(message), markup=False, highlight=False)
        else:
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
        if self.live:
            self._draw(share, text)
        elif now - self.logged > LOG_EVERY:
            self.logged = now
            self.say(f"{share:.0%} done, {text}")

    def _draw(self, share: float, text: str) -> None:
        if self.bar is None:
            columns = (progress.BarColumn(), progress.TaskProgressColumn(), progress.TextColumn("{task.description}"))
            where = console.Console(file=sys.stderr) if sys.stderr.isatty() else console.Console()
            self.bar = progress.Progress(*columns, console=where, transient=True, redirect_stdout=False)
            self.bar.add_task("", total=1)
            self.bar.start()
        self.bar.update(self.bar.task_ids[0], completed=share, description=text)
