"""Running a function on changed copies of the same samples, and on samples made to be awkward."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from covsim.bootstrap.evidence import LazyEvidence
from covsim.contracts import Floats, Samples
from covsim.methods import Function
from covsim.runner.evaluation import evaluate
from covsim.runner.piece import Piece
from covsim.study.cell import PlannedCell
from covsim.validate.audit.comparison import (
    FAR,
    SIDES,
    beyond,
    critical,
    example_of,
    gaps,
    mean_and_error,
    typical,
    unit_of,
)
from covsim.validate.audit.findings import Example, Finding, sized

SAMPLES = 120
SLACK = 0.02  # standard errors


def _measured(change: Callable[[Floats], Floats]) -> Callable[[Samples], Samples]:
    def on_samples(samples: Samples) -> Samples:
        changed = {name: change(samples.columns[name]) for name in samples.measured}
        return replace(samples, columns=samples.columns | changed)

    return on_samples


def _sorted(sign: int) -> Callable[[Samples], Samples]:
    def change(samples: Samples) -> Samples:
        order = np.argsort(sign * samples.columns[samples.measured[0]], axis=1, kind="stable")
        return replace(samples, columns={n: np.take_along_axis(x, order, axis=1) for n, x in samples.columns.items()})

    return change


CHANGES = {
    ("shift", "the data are shifted by a million standard deviations"): _measured(lambda x: x + 1e6 * x.std()),
    ("shift", "the data are shifted below 0"): _measured(lambda x: x - 2 * x.max()),
    ("scale", "the data are multiplied by 1e-9"): _measured(lambda x: x * 1e-9),
    ("scale", "the data are multiplied by 1e9"): _measured(lambda x: x * 1e9),
    ("reflection", "the data change sign"): _measured(np.negative),
    ("row order", "the rows are sorted upward"): _sorted(1),
    ("row order", "the rows are sorted downward"): _sorted(-1),
}


@dataclass
class _Run:
    """The subject's piece, then each reference's, with the terms laid end to end."""

    samples: Samples
    pieces: list[Piece]
    level: float

    def limits(self, which: int) -> Floats:
        return np.array([self.pieces[which].numbers(side).ravel() for side in ("low", "high")])

    @cached_property
    def unit(self) -> Floats:
        piece = self.pieces[1]
        limits = np.array([piece.numbers("low"), piece.numbers("high")])
        se = piece.numbers("bootstrap_se")
        units = [unit_of(limits[..., k], piece["estimate"][:, k], self.level, se[:, k]) for k in range(piece.shape[1])]
        return np.transpose(units).ravel()

    @property
    def estimate(self) -> Floats:
        return self.pieces[1]["estimate"].ravel()

    def example(self, at: int, due: Floats | None) -> Example:
        experiment = at // self.pieces[0].shape[1]
        return example_of(self.samples[experiment : experiment + 1], self.level, self.limits(0)[:, at], due)


class Probes:
    """`cells` are the subject's, then those of the reference and its variants."""

    def __init__(self, cells: list[PlannedCell], samples: Samples) -> None:
        self.cells = cells
        self.z = critical(40)
        self.base = self._run(samples)
        self.checked: list[str] = []

    def _run(self, samples: Samples, level: float | None = None) -> _Run:
        level = level or self.cells[0].labels.level
        cells = [replace(cell, labels=cell.labels._replace(level=level)) for cell in self.cells]
        pieces = {done.cell: done.piece for done in evaluate(cells, samples)}
        return _Run(samples, [pieces[cell] for cell in cells], level)

    @cached_property
    def _with_other_numbers(self) -> _Run:
        return self._run(replace(self.base.samples, streams=self.base.samples.streams.child("again")))

    def _noise_of(self, which: int) -> float:
        moved = gaps(self._with_other_numbers.limits(which), self.base.limits(which), self.base.unit)
        return mean_and_error(np.abs(moved).ravel())[0]

    @cached_property
    def noise(self) -> float:
        """The mean change in the subject's limits under other random numbers, in standard errors."""
        return self._noise_of(0)

    @cached_property
    def reference_noise(self) -> float:
        """The same, for the reference."""
        return self._noise_of(1)

    @property
    def is_stuck(self) -> bool:
        """It resamples, but always in the same way, so its Monte Carlo error does not average out."""
        return self.noise == 0 < self.reference_noise

    @cached_property
    def _repeat(self) -> tuple[_Run, Floats]:
        again = self._run(self.base.samples)
        return again, np.nan_to_num(np.abs(gaps(again.limits(0), self.base.limits(0), self.base.unit))).max(axis=0)

    def repeatability(self) -> Iterator[Finding]:
        """The same sample and random numbers should give the same limits."""
        method = self.cells[0].method
        self.checked.append("repeatability")
        again, moved = self._repeat
        takes_rng = isinstance(method, Function) and "rng" in method.names
        if moved.max() > 1e-6:
            size, error = mean_and_error(moved)
            apart = f"gave limits {sized(size, error)} standard errors apart"
            if takes_rng:
                text = f"the same sample and `rng` {apart}, so it does not draw from `rng` alone"
            else:
                text = f"the same sample {apart}; take an `rng` argument to be repeatable"
            at = int(moved.argmax())
            yield Finding("repeatability", takes_rng, text, size, error, again.example(at, self.base.limits(0)[:, at]))

    def scatter(self, takes_B: bool) -> Iterator[Finding]:
        """Errors that cancel on average still show in how far single limits stray."""
        apart = [
            np.abs(gaps(self.base.limits(0), self.base.limits(j), self.base.unit)).max(axis=0)
            for j in range(1, len(self.cells))
        ]
        (size, error), own = min((mean_and_error(gap), j) for j, gap in enumerate(apart))
        # Without `B` it may use as few as 100 resamples, and be three times as noisy.
        allowed = (2.6 if takes_B else 5) * self.reference_noise + SLACK
        if self.reference_noise and size > allowed + self.z * error:
            text = (
                f"its limits stray {sized(size, error)} standard errors from the reference's, "
                f"where resampling explains {allowed:.2f} at most"
            )
            at = typical(apart[own], size)
            yield Finding("scatter", True, text, size, error, self.base.example(at, self.base.limits(1)[:, at]))

    def nesting(self, levels: list[float]) -> Iterator[Finding]:
        """The interval at the lower level should lie within the other, where the reference's does."""
        inner = self._run(self.base.samples, min(levels))
        outer = self._run(self.base.samples, max(levels))
        juts = [
            np.maximum(gaps(inner.limits(j), outer.limits(j), self.base.unit) * [[-1], [1]], 0).max(axis=0)
            for j in (0, 1)
        ]
        if mean_and_error(juts[1])[0] < 1e-9:
            self.checked.append("nesting of levels")
            size, error = mean_and_error(juts[0])
            if size > self.z * error + SLACK + self.noise / 2:
                text = (
                    f"its {min(levels):.0%} interval juts out of its {max(levels):.0%} "
                    f"one by {sized(size, error)} standard errors"
                )
                yield Finding("nesting", True, text, size, error, inner.example(typical(juts[0], size), None))

    def _expected(self, changed: _Run, j: int) -> Floats:
        """Where the unchanged data's limits lie once they are carried along with the estimate."""
        base, scale = self.base, np.nanmedian(changed.unit / self.base.unit)
        # The data's factor is 1 or 1e9 either way, so the statistic's is a whole power of 1e9.
        scale = 1e9 ** np.rint(np.log(scale) / np.log(1e9))
        offsets = (base.limits(j) - base.estimate) * scale
        mirrored = np.isclose(changed.estimate, -base.estimate, rtol=1e-9, atol=0) & (base.estimate != 0)
        return changed.estimate + np.where(mirrored, -offsets[::-1], offsets)

    def invariances(self, kinds: tuple[str, ...]) -> Iterator[Finding]:
        """The limits should follow each of the `CHANGES` of these kinds, where the reference's do."""
        for (kind, words), change in CHANGES.items():
            if kind in kinds and (finding := self._invariance(kind, words, self._run(change(self.base.samples)))):
                yield finding

    def _invariance(self, kind: str, words: str, changed: _Run) -> Finding | None:
        expected = [self._expected(changed, j) for j in range(len(self.cells))]
        yours, *theirs = (gaps(changed.limits(j), due, changed.unit) for j, due in enumerate(expected))
        strays = [mean_and_error(np.abs(moved).ravel())[0] for moved in theirs]
        lost, reference_lost = (np.isnan(changed.limits(j)[0]) & ~np.isnan(self.base.limits(j)[0]) for j in (0, 1))
        drifts = any(beyond([side], 3, SLACK) for side in theirs[0])
        if reference_lost.any() or drifts or strays[0] > 1.5 * self.reference_noise + SLACK / 2:
            return None  # the reference does not have this invariance
        if kind not in self.checked:
            self.checked.append(kind)
        if lost.mean() > 0.1:
            at = int(lost.argmax())
            reason = changed.pieces[0].messages("failure").flat[at]
            text = f"when {words}, it fails for {lost.mean():.0%} of the samples: {reason}"
            return Finding(kind, True, text, example=changed.example(at, expected[0][:, at]))

        noise, margin = self.noise, SLACK
        if self.is_stuck:
            noise = self.reference_noise
            margin += 3 * noise
        elif kind in ("shift", "scale") and self._repeat[1].max() <= 1e-6:
            noise = 0  # it draws the same rows again, so chance explains nothing
        for side, name in enumerate(SIDES):
            is_one_sided = beyond([*(yours[side] - moved[side] for moved in theirs), yours[side]], self.z, margin)
            size, error = mean_and_error(np.abs(yours[side]))
            if is_one_sided or size > 3 * noise + 2 * max(strays) + self.z * error + SLACK:
                by = f"at least {sized(size, error)}" if size > 0.95 * FAR else sized(size, error)
                text = f"when {words}, the {name} limit moves by {by} standard errors"
                at = typical(np.abs(yours[side]), size)
                return Finding(kind, True, text, size, error, changed.example(at, expected[0][:, at]))
        return None

    def constant(self, is_reference: bool) -> Iterator[Finding]:
        """A sample whose values are all equal may be refused, but not given limits that are wrong."""
        self.checked.append("a constant sample")
        run = self._run(_measured(lambda x: np.full_like(x, x[0, 0]))(self.base.samples[:1]))
        yours = run.limits(0)
        due = [run.limits(j) for j in range(1, len(self.cells))]
        if np.isnan(yours).any() and not np.isnan(due[0]).any():
            yield Finding("degenerate data", False, f"it refuses a constant sample: {run.pieces[0]['failure'].flat[0]}")
        apart = min(np.abs(gaps(yours, one, self.base.unit[: yours.shape[1]])).max() for one in due)
        if is_reference and apart > 0.25:
            yield Finding(
                "degenerate data", True, "it is wrong for a constant sample", example=run.example(0, due[0][:, 0])
            )

    def missing_value(self) -> Iterator[Finding]:
        """It may refuse a NaN or leave it out, but not turn it into a number."""
        cell = self.cells[0]
        if cell.method.uses_replicates:
            return  # covsim would not hand it any
        self.checked.append("a missing value")
        samples = self.base.samples[:30]
        without = self._run(replace(samples, columns={name: x[:, 1:] for name, x in samples.columns.items()}))
        run = self._run(_measured(lambda x: np.where(np.arange(x.shape[1]) == 0, np.nan, x))(samples))
        # Asked directly: a study would fail the experiment for its undefined estimate, whatever the function said.
        evidence = LazyEvidence(cell.statistic.bind(run.samples), cell.scheme, cell.labels.B)
        said = cell.method.limits(evidence, np.full((1, 1, 1), cell.labels.level))
        run.pieces[0] = Piece(cell.key, 0, {"low": said.low[0], "high": said.high[0]})
        apart = np.abs(gaps(run.limits(0), without.limits(0), without.unit)).max(axis=0)
        size, error = mean_and_error(apart)
        if size > 0.5 + 3 * self.noise + self.z * error:
            text = (
                "a NaN in the sample is neither refused nor left out: it moves the "
                f"limits by {sized(size, error)} standard errors"
            )
            at = typical(apart, size)
            yield Finding("missing value", True, text, size, error, run.example(at, without.limits(0)[:, at]))
