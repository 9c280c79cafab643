"""Fitting a population pharmacokinetic model to one trial, and refitting it to resampled subjects."""

from functools import partial
from typing import NamedTuple

import numpy as np

from covsim import kernels
from covsim.contracts import Floats, Numbers
from covsim.models import dosing
from covsim.models.dose_records import Records
from covsim.models.newton import Objective, curvature_by_differences, minimise

VAGUE = 2.0  # a typical value whose logarithm has a larger standard error was not estimated


class PkModel(NamedTuple):
    """What is fitted."""

    parameters: tuple[str, ...]
    varying: list[str]  # between subjects
    errors: list[str]
    start: dict[str, float]


class Pairs(NamedTuple):
    """Each observation with each dose before it, whose curves add up. One before any dose has the first."""

    rows: Numbers  # the observation, in rising order
    since: Floats  # the time from the dose to it
    amounts: Floats

    def summed(self, values: Floats) -> Floats:
        """By observation, along the last axis."""
        return np.add.reduceat(values, np.flatnonzero(np.diff(self.rows, prepend=-1)), axis=-1)


def _pairs(subjects: Numbers, times: Floats, records: Records) -> Pairs:
    order = np.lexsort((records.dose_times, records.dose_subjects))
    firsts = np.searchsorted(records.dose_subjects[order], subjects)
    counts = np.bincount(records.dose_subjects)[subjects]
    rows = np.arange(len(subjects)).repeat(counts)
    turn = np.arange(len(rows)) - np.searchsorted(rows, rows)
    doses = order[firsts[rows] + turn]
    since = times[rows] - records.dose_times[doses]
    kept = (since > 0) | (turn == 0)
    return Pairs(rows[kept], since[kept], records.amounts[doses[kept]])


class Trial:
    """One sample's subjects. Doses and concentrations are divided by one `unit`, so that units do not matter."""

    def __init__(self, model: PkModel, records: Records) -> None:
        self.model = model
        self.count = records.subject_count
        names = model.parameters
        y = records.concentrations
        began = np.full(self.count, np.inf)
        np.minimum.at(began, records.dose_subjects, records.dose_times)
        elapsed = records.times - began[records.subjects]
        # Before the dose a proportional error has no variance, and an exact 0 there would pull a combined one to none.
        informative = "additive" in model.errors and ("proportional" not in model.errors or y != 0)
        rows = np.flatnonzero((elapsed > 0) | informative)
        rows = rows[np.argsort(records.subjects[rows], kind="stable")]
        self.unit = np.abs(y).mean()
        self.subjects = records.subjects[rows]
        self.times = elapsed[rows]
        self.y = y[rows] / self.unit
        pairs = _pairs(self.subjects, records.times[rows], records)
        self.pairs = pairs._replace(amounts=pairs.amounts / self.unit)
        self.random = np.array([names.index(name) for name in model.varying])
        ends = np.cumsum(np.bincount(self.subjects, minlength=self.count))
        pair_ends = np.searchsorted(pairs.rows, ends)
        self.to_curve = dosing.to_curve(names)
        self.data = (self.to_curve, self.random, ends, self.y, pair_ends, *self.pairs)
        self.size = len(names) + len(self.random)
        self.free = np.append(np.ones(self.size, bool), [name in model.errors for name in ("additive", "proportional")])
        sds = [0.3] * len(self.random) + [0.2] * len(model.errors)
        self.start = np.append(self._first_guess(), sds)
        self.modes = np.zeros((self.count, len(self.random)))
        self.curvature: Floats | None = None  # at the sample's own fit; every refit starts with it
        (self.solution,), (self.modes,) = self._fit(np.ones((1, self.count)))
        # Not from an sd of 0, where the gradient vanishes even if the resample has left that boundary.
        self.start = np.where(np.arange(len(self.start)) < len(names), self.solution, _away_from_zero(self.solution))

    def _curves(self, logs: Floats) -> Floats:
        """Each observation's expected concentration, from its subject's `logs[subjects, parameters]`."""
        own = (logs @ self.to_curve.T)[self.subjects[self.pairs.rows]]
        return self.pairs.summed(kernels.kinetics.concentrations(own, self.pairs.since, self.pairs.amounts))

    def _first_guess(self) -> Floats:
        """The logs of `start`; what it leaves out comes from a search on all subjects pooled, with ka > ke."""
        if not (self.pairs.since > 0).any():
            return np.full(len(self.model.parameters), np.nan)
        if "mtt" in self.model.parameters:  # the published shape, at the height of these data
            guess = dict(dosing.SUMATRIPTAN)
            height = self.y.sum() / self._curves(np.tile(np.log(list(guess.values())), (self.count, 1))).sum()
            guess |= {name: guess[name] / height for name in ("cl", "v")}
        else:
            is_latest = np.diff(self.pairs.rows, append=-1) != 0
            later = self.pairs.since[is_latest & (self.pairs.since > 0)]
            rates = np.geomspace(0.1 / later.max(), 3 / later.min(), 16)
            since = np.maximum(self.pairs.since, 0)
            decays = np.array([self.pairs.summed(self.pairs.amounts * np.exp(-rate * since)) for rate in rates])
            slow, fast = np.triu_indices(len(rates), 1)
            ke, ka = rates[slow], rates[fast]
            shapes = (ka / (ka - ke))[:, None] * (decays[slow] - decays[fast])
            heights = shapes @ self.y / np.square(shapes).sum(axis=1)
            best = np.argmax(heights * (shapes @ self.y))
            volume = 1 / heights[best]
            guess = {"cl": ke[best] * volume, "v": volume, "ke": ke[best], "ka": ka[best], "lag": later.min() / 2}
        return np.log([(guess | self.model.start)[name] for name in self.model.parameters])

    def _objective(self, weights: Floats, modes: Floats, known: Floats) -> Objective:
        """As a side effect it keeps each problem's `modes`, and what is `known` about its typical values."""

        def objective(at: Floats, which: Numbers) -> tuple[Floats, Floats, None]:
            whole = np.zeros((len(at), len(self.free)))
            whole[:, self.free] = at
            value, gradient, known[which] = kernels.kinetics.conditional(whole, weights, modes, which, *self.data)
            return value, np.ascontiguousarray(gradient[:, self.free]), None

        return objective

    def _fit(self, weights: Floats) -> tuple[Floats, Floats]:
        count = len(weights)
        size = len(self.model.parameters)
        width = len(self.start)
        modes = np.tile(self.modes, (count, 1, 1))
        known = np.zeros((count, size, size))
        point = np.tile(self.start, (count, 1))
        found = np.full((count, width), np.nan)
        objective = self._objective(weights, modes, known)
        curvature = np.zeros((count, width * (width + 1) // 2))
        search = partial(minimise, objective, settled=1e-2, longest=0.5, reached=point, noise=1e-6 * self.count)
        for attempt in range(4):  # BFGS, begun afresh from wherever it stalls
            again = np.isnan(found[:, 0]) & np.isfinite(point).all(axis=1)
            if not again.any():
                break
            if attempt or self.curvature is None:
                curvature[again] = curvature_by_differences(objective, point[again], np.flatnonzero(again), 1.0)
            else:
                curvature[again] = self.curvature
            found[again] = search(np.where(again[:, None], point, np.nan), 1e-6, 60, curvature)[again]
        variances = np.diagonal(np.linalg.inv(np.nan_to_num(known) + 1e-9 * np.eye(size)), axis1=1, axis2=2)
        found[~(np.abs(variances) < VAGUE**2).all(axis=1)] = np.nan
        return found, modes

    def as_terms(self, found: Floats) -> Floats:
        """[R, K] from the optimiser's logs and signed sds, in the data's own units."""
        size, terms = len(self.model.parameters), np.abs(found)
        terms[terms < 1e-3] = 0  # an sd only ever approaches its boundary
        terms[:, :size] = np.exp(found[:, :size])
        if "additive" in self.model.errors:
            terms[:, self.size] *= self.unit
        return terms

    def refit(self, weights: Floats) -> Floats:
        """[R, K] for `weights[R, subjects]`, which count each subject's copies."""
        if self.curvature is None and np.isfinite(self.start).all():
            size = len(self.model.parameters)
            objective = self._objective(np.ones((1, self.count)), self.modes[None].copy(), np.zeros((1, size, size)))
            self.curvature = curvature_by_differences(objective, self.start[None], np.zeros(1, dtype=np.intp), 1.0)
        return self.as_terms(self._fit(weights)[0])

    def simulated(self, rng: np.random.Generator, count: int) -> Floats:
        """[count, rows] new subjects under the same doses and times."""
        names, whole = self.model.parameters, np.zeros(len(self.free))
        whole[self.free] = self.solution
        logs = np.tile(whole[: len(names)], (count, self.count, 1))
        logs[..., self.random] += whole[len(names) : -2] * rng.standard_normal((count, self.count, len(self.random)))
        exact = np.array([self._curves(one) for one in logs])
        return self.unit * dosing.with_errors(rng, exact, whole[-2:].tolist())


def _away_from_zero(sds: Floats) -> Floats:
    return np.where(np.abs(sds) < 0.01, np.copysign(0.05, sds), sds)
