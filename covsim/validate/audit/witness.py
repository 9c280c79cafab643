"""One sample that shows a finding: as an example to read, and as a script that does without covsim."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from covsim import methods
from covsim.contracts import Floats, Samples, UserFunction
from covsim.results.scores import Scores
from covsim.runner.evaluation import evaluate
from covsim.study import privacy
from covsim.validate.audit import script
from covsim.validate.audit.adapting import Adapted
from covsim.validate.audit.batches import Batch
from covsim.validate.audit.comparison import RANKS, SLACK, Comparison
from covsim.validate.audit.findings import Example, Finding
from covsim.validate.audit.setup import Setup

TRIAL_CALLS = 30
CALLS = (200, 2000)  # the fewest and the most that a script makes of a function that draws


@dataclass
class _Watched:
    """Passes calls on, and keeps them."""

    function: UserFunction
    calls: list[script.Call] = field(default_factory=list)

    def __call__(self, *arguments: object, **keywords: object) -> object:
        def kept(value: object) -> object:
            return value.copy() if hasattr(value, "copy") else value  # it may change its data in place

        call = script.Call([*map(kept, arguments)], {name: kept(value) for name, value in keywords.items()})
        self.calls.append(call)
        call.result = self.function(*arguments, **keywords)
        return call.result


@dataclass(frozen=True)
class Witness:
    """A batch's sample, by its place and those of a level, a term and a quantity. A `comparison` says what is due."""

    setup: Setup
    batch: Batch
    sample: int
    level: int = 0
    term: int = 0
    quantity: int = 0
    comparison: Comparison | None = None

    @property
    def _samples(self) -> Samples:
        return self.batch.samples[self.sample : self.sample + 1]

    def _copies(self, count: int) -> Samples:
        """Each with random numbers of its own."""
        return replace(self._samples[np.zeros(count, dtype=int)], streams=self._samples.streams.nested(range(count)))

    def _calls_on(self, samples: Samples) -> tuple[list[script.Call], str]:
        """The function once more; with the traceback, from its own first frame on, if it raised."""
        cell = self.batch.cells[self.level]
        if not isinstance(cell.method, methods.Function):
            return [], evaluate([cell], samples)[0].traceback
        adapted = cell.method.call
        assert isinstance(adapted, Adapted)
        spying = Adapted(adapted.call, adapted.adapter)
        spying.call = watched = _Watched(adapted.call)
        (done,) = evaluate([replace(cell, method=cell.method.model_copy(update={"call": spying}))], samples)
        _, is_there, own = done.traceback.rpartition(f'  File "{__file__}"')
        if is_there and "  File " in own:
            return watched.calls, "Traceback (most recent call last):\n" + own[own.index("  File ") :]
        return watched.calls, done.traceback

    def _scrubbed(self, text: str) -> str:
        return privacy.scrubbed(text, self.setup.study.secrets)

    @property
    def example(self) -> Example:
        """With the traceback, if it raised."""
        names, at = self.setup.quantities, (self.level, self.sample, self.term)
        yours = [float(self.batch.numbers(name)[at]) for name in names]
        due = [float(self.comparison.outcomes[0][name][at]) for name in names] if self.comparison else None
        trace = self._calls_on(self._samples)[1] if np.isnan(yours).all() else ""
        columns = {name: column[0].tolist() for name, column in self._samples.columns.items()}
        return Example(columns, self.batch.levels[self.level], yours, due, self._scrubbed(trace))

    def _with_script(self, finding: Finding, calls: Callable[[], list[script.Call]], claim: script.Claim) -> Finding:
        """With this sample as its example; and with a script, if it is a fault of a function."""
        finding = replace(finding, example=self.example)
        if not finding.fails or not (made := calls()):
            return finding
        text, samples = script.script_for(finding, self.setup, self.batch.reference.statistic, made, self.term, claim)
        return replace(finding, script=self._scrubbed(text), script_samples=self._scrubbed(samples))

    def _call(self) -> list[script.Call]:
        return self._calls_on(self._samples)[0][:1]

    @property
    def _name(self) -> str:
        return self.setup.quantities[self.quantity]

    def shown_in(self, finding: Finding) -> Finding:
        """Its script sets the function against what is due for this sample."""
        due = self._due(self._calls) if self.comparison and finding.fails else None
        return self._with_script(finding, self._call, script.against_due(self._name, due, self.setup.like_name))

    def set_against(self, other: Witness, finding: Finding, move: float | None = None, leeway: float = 0) -> Finding:
        """Its script calls the function as for the `other` and as for this, between which it should `move` so far."""
        claim = script.moves_by(self._name, move, leeway, calls=CALLS[0] if leeway else 1)
        return self._with_script(finding, lambda: other._call() + self._call(), claim)

    def counted_in(self, finding: Finding, at_least: bool) -> Finding:
        """Its script counts the misses in the whole batch."""
        cell = self.batch.cells[self.level]
        truths = np.broadcast_to(
            Scores(self.batch.pieces[self.level], cell).truth, self.batch.numbers(self._name)[0].shape
        )
        claim = script.holds_level(self.setup.quantities, truths[:, self.term].tolist(), cell.labels.level, at_least)
        return self._with_script(finding, lambda: self._calls_on(self.batch.samples)[0], claim)

    @property
    def _draws(self) -> bool:
        """Whether a script can have it draw afresh at each call."""
        assert self.comparison
        allowance = self.comparison.allowance
        return allowance.is_random and not (allowance.shares_resamples or allowance.drift)

    @cached_property
    def clarity(self) -> float:
        """How far it lies, on average, beyond what right code may give for this sample; in the sds of one call."""
        calls = TRIAL_CALLS if self._draws else 1
        due = self._due(calls)
        yours = self.batch.on(self._copies(calls), levels=[self.batch.levels[self.level]])
        values = yours.numbers(self._name)[0, :, self.term]
        beyond = abs(values.mean() - due.value) - due.leeway
        return float(np.nan_to_num(beyond / max(due.sd, values.std(), due.leeway / 100), nan=-np.inf))

    @property
    def _calls(self) -> int:
        """Enough for the gap to stand out."""
        return int(np.clip((16 / max(self.clarity, 1e-3)) ** 2, *CALLS)) if self._draws else 1

    def _due(self, calls: int) -> script.Due:
        """From as many runs of the reference on this sample as the function will have."""
        assert self.comparison
        comparison, name = self.comparison, self._name
        runs = comparison.runs
        samples = self._samples if comparison.is_exact else self._copies(max(calls, TRIAL_CALLS) // runs.count)
        again = replace(comparison, batch=replace(self.batch, samples=samples, change=f"{self.batch.change}, again"))
        values: Floats = np.ravel([run[name][self.level, :, self.term] for run in again.outcomes])
        value = float(np.nanmean(values))
        if name == "p":
            leeway = SLACK * min(2 * value, 0.5) + (0 if comparison.is_exact else 2 * RANKS / runs.B)
        else:
            edges = np.array(again.band)[:, :, self.quantity, self.level, :, self.term]
            leeway = np.nan_to_num(np.abs(np.nanmean(edges, axis=(1, 2)) - value).max(), posinf=0)
            leeway += SLACK * comparison.unit[self.level, self.sample, self.term]
        sd = float(np.nan_to_num(np.nanstd(values)))
        B = runs.B if sd and comparison.allowance.knows_B else None
        return script.Due(value, float(leeway), sd, len(values), calls, B)
