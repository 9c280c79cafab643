"""Running a function on changed copies of the same samples, and on samples made to be awkward."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from covsim import methods
from covsim.bootstrap.evidence import LazyEvidence
from covsim.contracts import Floats, Samples
from covsim.contracts.outcomes import LIMITS
from covsim.runner.piece import Piece
from covsim.usercode import TIMED_OUT
from covsim.usercode.watch import watching
from covsim.validate.audit.batches import Batch
from covsim.validate.audit.comparison import Comparison, critical, gaps, mean_and_error
from covsim.validate.audit.findings import Finding, sized
from covsim.validate.audit.setup import Setup
from covsim.validate.audit.witness import Witness

SAMPLES = 100
UNUSUAL_LEVEL = 0.87  # that no printed table has
PATIENCE = 3  # seconds, beyond those that all the `SAMPLES` took
SLACK = 0.02  # standard errors, where the function is set against itself
Change = Callable[[Samples], Samples]


def amounts_in(samples: Samples) -> list[str]:
    """The columns of data that are not all whole numbers. Labels and counts cannot be scaled, shifted or reflected."""
    return [name for name in samples.measured if (samples.columns[name] % 1 != 0).any()]


def _of_amounts(change: Callable[[Floats], Floats]) -> Change:
    def on_samples(samples: Samples) -> Samples:
        changed = {name: change(samples.columns[name]) for name in amounts_in(samples)}
        return replace(samples, columns=samples.columns | changed)

    return on_samples


def _sorted(sign: int) -> Change:
    def change(samples: Samples) -> Samples:
        order = np.argsort(sign * samples.columns[samples.measured[0]], axis=1, kind="stable")
        return replace(samples, columns={n: np.take_along_axis(x, order, axis=1) for n, x in samples.columns.items()})

    return change


OF_UNITS = {
    ("shift", "shifted by a million standard deviations"): _of_amounts(lambda x: x + 1e6 * x.std()),
    ("shift", "shifted below 0"): _of_amounts(lambda x: x - 2 * np.abs(x).max()),
    ("scale", "multiplied by 1e-9"): _of_amounts(lambda x: x * 1e-9),
    ("scale", "multiplied by 1e9"): _of_amounts(lambda x: x * 1e9),
    ("reflection", "with their signs changed"): _of_amounts(np.negative),
}
OF_ORDER = {"sorted upward": _sorted(1), "sorted downward": _sorted(-1)}


def _shape_of(comparison: Comparison) -> Floats:
    """The reference's outcomes in a form that no change of units or of sign moves."""
    run = comparison.outcomes[0]
    centres = np.array([run["estimate"] * (name in LIMITS) for name in comparison.quantities])
    return np.sort(np.abs(gaps(comparison.variants[0, 0] / 9, centres / 9, comparison.unit)) * 9, axis=0)


class Probes:
    """On the first samples of one of the battery's batches, which `compare` sets against covsim's own method."""

    def __init__(self, setup: Setup, batch: Batch, compare: Callable[[Batch], Comparison]) -> None:
        self.setup = setup
        self.whole = batch
        self.compare = compare
        started = time.monotonic()
        self.base = batch.on(batch.samples[:SAMPLES])
        self.patience = PATIENCE + round(time.monotonic() - started)  # seconds for one call
        self.own = compare(self.base)
        self.checked: list[str] = []

    def _moved(self, other: Batch) -> Floats:
        """[Q, 1, R, K] how far the function's outcomes lie from those on the samples as they are."""
        return gaps(self.compare(other).yours, self.own.yours, self.own.unit)

    @cached_property
    def noise(self) -> float:
        """The sd of the function's outcomes on one sample under other random numbers, in standard errors."""
        samples = self.base.samples
        moved = self._moved(self.base.on(replace(samples, streams=samples.streams.child("again"))))
        return float(np.sqrt(mean_and_error(moved.ravel() ** 2)[0] / 2))

    @cached_property
    def reordered(self) -> list[Batch]:
        """None for rows whose order matters."""
        design = self.base.samples.design
        if (
            self.setup.scheme.for_dependent_rows
            or design.cluster
            or not self.base.reference.source.population.independent_rows
        ):
            return []
        return [self.base.on(change(self.base.samples), "row order", words) for words, change in OF_ORDER.items()]

    @property
    def ignores_order(self) -> bool:
        """Whether sorting the rows leaves its outcomes as they were."""
        return bool(self.reordered) and not (np.abs(self._moved(self.reordered[0])) > 1e-6).any()

    def _makes_sense(self, samples: Samples, words: str) -> bool:
        """Whether the estimate follows such a change of units as a straight line does, and the reference with it."""
        theirs = self.compare(replace(self.base, samples=samples, change=words))
        before, after = (one.outcomes[0]["estimate"][0] for one in (self.own, theirs))
        is_defined = np.isfinite(before).all(axis=1)
        if not np.isfinite(after[is_defined]).all() or is_defined.sum() < 10:
            return False
        distances = [np.abs(x[is_defined] - x[is_defined][0]) for x in (before, after)]
        before, after = (distance / distance.mean(axis=0) for distance in distances)
        strays = np.nanmedian(np.abs(_shape_of(theirs) - _shape_of(self.own)))
        return bool(
            np.allclose(before, after, atol=1e-4, equal_nan=True) and strays <= 2 * self.own.noise.max() + SLACK / 2
        )

    def changed(self, skip: list[str]) -> list[Batch]:
        """The batches, beyond the battery's, on which it is to be set against the reference."""
        base, batches = self.base, []
        for (check, words), change in OF_UNITS.items() if amounts_in(base.samples) else ():
            if check not in skip and self._makes_sense(samples := change(base.samples), words):
                batches.append(base.on(samples, check, words))
        batches += [] if "row order" in skip else self.reordered
        if self.setup.takes("level") and "levels" not in skip and not self.setup.was_given("level"):
            batches.append(base.on(base.samples, "levels", "which no table has", [UNUSUAL_LEVEL]))
        self.checked += dict.fromkeys("an unusual level" if one.check == "levels" else one.check for one in batches)
        return batches

    def _fault(
        self, finding: Finding, strength: Floats, pair: tuple[Batch, Batch], due: Floats, slack: float
    ) -> Finding:
        """For the greatest `strength[Q, 1, R, K]`, where the outcome should move by `due` within the `pair`."""
        place = np.unravel_index(np.argmax(np.nan_to_num(strength, nan=-1)), strength.shape)
        quantity, _, sample, term = map(int, place)
        before, after = (Witness(self.setup, batch, sample, 0, term, quantity) for batch in pair)
        leeway = slack * self.own.unit[0, sample, term] * (0.4 if self.setup.quantities == ["p"] else 1)
        return after.set_against(before, finding, float(due[place]), leeway)

    def row_order(self) -> Iterator[Finding]:
        """Without a reference: sorting the rows should not move its outcomes."""
        self.checked += ["row order"] if self.reordered else []
        for batch in self.reordered:
            moved = self._moved(batch)[:, 0]
            size, error = max((mean_and_error(one.ravel()) for one in moved), key=lambda pair: abs(pair[0]))
            # With a seed of its own, it draws other values from sorted rows, and the same ones each time.
            margin = SLACK if self.noise else 4 * self.own.noise.max()
            if abs(size) > margin + critical(10, SAMPLES) * error:
                text = f"when the rows are {batch.change}, it moves by {sized(abs(size), error)} standard errors"
                finding, moved = Finding("row order", True, text, size, error), self._moved(batch)
                yield self._fault(finding, np.sign(size) * moved, (self.base, batch), np.zeros_like(moved), margin)
                return

    def lost_digits(self, batches: Sequence[Batch]) -> Iterator[Finding]:
        """With the same random numbers, a shift must move it as it moves the reference, which shows far less."""
        for batch in (one for one in batches if one.check == "shift" and one.change and self.noise):
            theirs = self.compare(batch)
            move = theirs.variants[0, 0] - self.own.variants[0, 0]
            apart = np.abs(gaps(theirs.yours - self.own.yours, move, self.own.unit))
            if np.nanmedian(apart.max(axis=0)) > SLACK / 2 and self._again.max() <= 1e-6:
                size, error = mean_and_error(apart.max(axis=0).ravel())
                text = f"when the data are {batch.change}, it strays by {sized(size, error)} standard errors"
                yield self._fault(Finding("shift", True, text, size, error), apart, (self.base, batch), move, SLACK / 2)
                return

    @cached_property
    def _again(self) -> Floats:
        """[Q, 1, R, K] how far it moves when it is run once more with the same random numbers."""
        return np.nan_to_num(np.abs(self._moved(self.base.on(self.base.samples))))

    def repeatability(self) -> Iterator[Finding]:
        """The same sample and random numbers should give the same outcomes."""
        self.checked.append("repeatability")
        moved = self._again
        if moved.max() > 1e-6:
            takes_rng = self.setup.takes("rng")
            size, error = mean_and_error(moved.max(axis=0).ravel())
            apart = f"gave outcomes {sized(size, error)} standard errors apart"
            text = f"the same sample {apart}; take an `rng` argument to be repeatable"
            if takes_rng:
                text = f"the same sample and `rng` {apart}, so it does not draw from `rng` alone"
            cause = "it draws from a generator of its own instead of using `rng`"
            finding = Finding("repeatability", takes_rng, text, size, error, cause=cause if takes_rng else "")
            yield self._fault(finding, moved, (self.base, self.base), np.zeros_like(moved), 0)

    def nesting(self) -> Iterator[Finding]:
        """The interval at the lowest level should lie within that at the highest."""
        batch, names = self.whole, [name for name in self.setup.quantities if name in LIMITS]
        if len(batch.levels) < 2 or not names:
            return
        self.checked.append("nesting of levels")
        inner, outer = np.argmin(batch.levels), np.argmax(batch.levels)
        unit = self.compare(batch).unit[inner]
        outward = {"low": -1, "high": 1}
        juts = [outward[name] * gaps(batch.numbers(name)[inner], batch.numbers(name)[outer], unit) for name in names]
        jut = np.maximum(np.max(juts, axis=0), 0)
        size, error = mean_and_error(jut.ravel())
        if size > critical(10, len(jut)) * error + SLACK + self.noise / 2:
            text = f"its {min(batch.levels):.0%} interval juts out of its {max(batch.levels):.0%} one"
            text += f" by {sized(size, error)} standard errors"
            quantity, sample, term = map(int, np.unravel_index(np.nanargmax(juts), np.shape(juts)))
            within, around = (Witness(self.setup, batch, sample, int(at), term, quantity) for at in (inner, outer))
            yield within.set_against(around, Finding("nesting", True, text, size, error))

    def constant(self, compare: Callable[[Batch], Comparison]) -> Iterator[Finding]:
        """A sample whose values are all equal may be refused, but not given outcomes that are wrong."""
        self.checked.append("a constant sample")
        one = self.base.samples[:1]
        same = {name: np.full_like(one.columns[name], one.columns[name][0, 0]) for name in one.measured}
        batch = self.base.on(replace(one, columns=one.columns | same), change="made constant")
        theirs = compare(batch)
        yours = theirs.scaled({name: batch.numbers(name) for name in theirs.quantities})
        if np.isnan(yours).any() and not np.isnan(theirs.variants[0, 0]).any():
            yield Finding(
                "degenerate data", False, f"it refuses a constant sample: {batch.messages('failure').flat[0]}"
            )
        apart = np.abs(gaps(yours, theirs.variants[0, 0], np.nanmedian(self.own.unit, axis=1, keepdims=True)))
        if theirs.quantities != ["p"] and (apart > 0.25).any():
            finding = Finding("degenerate data", True, "it is wrong for a constant sample")
            quantity, _, _, term = np.argwhere(apart > 0.25)[0].tolist()
            yield Witness(self.setup, batch, 0, 0, term, quantity, theirs).shown_in(finding)

    def _asked_directly(self, samples: Samples, change: str, renamed: Mapping[str, str] = {}) -> Batch:
        """A study would fail an experiment with no estimate or with reversed limits, whatever the function said."""
        cell = self.base.cells[0]
        evidence = LazyEvidence(cell.statistic.bind(samples), cell.scheme, cell.labels.B)
        said = cell.method.answer(evidence, cell.question(samples))
        arrays = {renamed.get(name, name): x[0][:, cell.places] for name, x in said.arrays.items()}
        failures = said.incidents[0].failures if said.incidents else {}
        arrays["failure"] = np.array([[failures.get(at)] * len(cell.places) for at in range(len(samples))], object)
        piece = Piece(cell.key, 0, {"rounding": evidence.rounding[:, cell.places]} | arrays)
        return replace(self.base, samples=samples, pieces=[piece], change=change)

    @cached_property
    def turned(self) -> Batch:
        """With each of its limits taken for the other."""
        return self._asked_directly(self.base.samples, "", {"low": "high", "high": "low"})

    def _hang(self, sample: Samples) -> Finding | None:
        """A loop that waits for a value to equal itself never ends on a NaN."""
        with watching(self.setup.settings.timeout or self.patience):
            batch = self._asked_directly(sample, "with a NaN")
            if TIMED_OUT not in (reason := str(batch.messages("failure").flat[0])):
                return None
            finding = Finding("missing value", True, f"it hangs on a sample with a NaN: it {reason}")
            return Witness(self.setup, batch, 0).shown_in(finding)

    def missing_value(self) -> Iterator[Finding]:
        """It may refuse a NaN or leave its row out, but not turn it into a number."""
        cell, samples = self.base.cells[0], self.base.samples[:30]
        names = amounts_in(samples)
        if cell.method.uses_scheme or not names or not isinstance(cell.method, methods.Function):
            return  # covsim would not hand it any, or it would be no label or count
        self.checked.append("a missing value")
        without = self.base.on(
            replace(samples, columns={name: x[:, 1:] for name, x in samples.columns.items()}), change="less a row"
        )
        is_first = np.arange(samples.n) == 0
        samples = replace(
            samples,
            columns=samples.columns | {name: np.where(is_first, np.nan, samples.columns[name]) for name in names},
        )
        if hang := self._hang(samples[:1]):
            yield hang
            return
        batch = self._asked_directly(samples, "with a NaN")
        theirs = self.compare(without)
        yours = theirs.scaled({name: batch.numbers(name) for name in theirs.quantities})
        apart = np.abs(gaps(yours, theirs.yours, theirs.unit))
        size, error = mean_and_error(apart.max(axis=0).ravel())
        if size > 0.5 + 4 * self.noise + critical(1, 30) * error:
            text = "a NaN in the sample is neither refused nor left out: "
            text += f"it moves the outcomes by {sized(size, error)} standard errors"
            # No comparison with a NaN holds, so a p-value that counts resamples comes out small with no one to blame.
            finding = Finding("missing value", theirs.quantities != ["p"], text, size, error)
            yield self._fault(finding, apart, (without, batch), np.zeros_like(apart), 0.5)
