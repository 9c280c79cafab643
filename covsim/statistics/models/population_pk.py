"""A population pharmacokinetic model, fitted by the first-order conditional method with interaction."""

from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveFloat, model_validator

from covsim import dosing, kernels
from covsim.contracts import Floats, Population, Resamples, Samples, Setting, require
from covsim.contracts.fit import Fit
from covsim.errors import unknown
from covsim.resamples import Clusters
from covsim.statistics.models.linear import FittedToRows
from covsim.statistics.models.newton import Objective, curvature_by_differences, minimise

VAGUE = 2.0  # a typical value whose logarithm has a larger standard error was not estimated
SIMULATIONS = 1000


class PopulationPk(FittedToRows):
    """One oral `dose` at time 0, with log-normal subject effects on the parameters in `random`."""

    needs_counts: ClassVar[bool] = True
    uses_groups: ClassVar[bool] = True
    usual_scheme: ClassVar[str] = "cluster"
    undefined_when: ClassVar[str] = "the data do not settle the model's parameters, or it needs a better `start`"
    usual_level: ClassVar[float] = 0.9
    model: dosing.ModelName = "one_compartment"
    lag: bool = False
    random: list[str] | None = None  # by default cl, v and ka; for transit, cl, v, ka2, mtt and f
    error: dosing.ErrorName = "combined"
    start: dict[str, PositiveFloat] = {}
    subject: str = "subject"
    time: str = "time"
    dose: str = "dose"
    concentration: str = "concentration"

    @model_validator(mode="after")
    def _known_names(self) -> Self:
        for name in {*(self.random or []), *self.start} - set(self.parameters):
            raise unknown(f"parameter of {self.model}", name, self.parameters)
        if self.random == []:
            raise ValueError("`random` must name at least one parameter")
        return self

    @property
    def parameters(self) -> tuple[str, ...]:
        return dosing.parameters_of(self.model, self.lag)

    @property
    def varying(self) -> list[str]:
        usual = dosing.SUMATRIPTAN_CV if self.model == "transit" else self.parameters[:3]
        return [name for name in self.parameters if name in (self.random or usual)]

    @property
    def errors(self) -> list[str]:
        return ["additive", "proportional"] if self.error == "combined" else [self.error]

    @property
    def terms(self) -> tuple[str, ...]:
        return (
            *self.parameters,
            *(f"omega_{name}" for name in self.varying),
            *(f"sigma_{name}" for name in self.errors),
        )

    def columns_needed(self) -> dict[str, Any]:
        return {"column": [self.time, self.dose, self.concentration], "cluster": self.subject}

    def prepared(self, population: Population, example: Samples) -> Self:
        unnamed = self.subject not in example.columns and example.design.cluster
        return self.model_copy(update={"subject": example.design.cluster}) if unnamed else self

    def check(self, setting: Setting) -> None:
        columns, scheme = setting.example.columns, setting.scheme
        for name in (self.subject, self.time, self.dose, self.concentration):
            require(name in columns, f"there is no column {name!r}; the population has {', '.join(columns)}")
        by_subject = scheme is None or (
            scheme.for_dependent_rows and scheme.shared_column(setting.example) == self.subject
        )
        require(by_subject, "a subject's rows belong together, so resample subjects with the cluster scheme")
        subjects, doses = columns[self.subject][0].tolist(), columns[self.dose][0]
        single = len(set(zip(subjects, doses.tolist(), strict=True))) == len(set(subjects)) and (doses > 0).all()
        require(single, "each subject needs one positive dose, repeated in all of its rows")

    def bounds(self, population: Population) -> tuple[Any, Any]:
        return (0, np.inf)

    def compute(self, samples: Samples) -> Floats:
        return self.bind(samples).estimate

    def bind(self, samples: Samples) -> Fit:
        return PkFit(self, samples)


class Trial:
    """One sample's subjects. Doses and concentrations are divided by one `unit`, so that units do not matter."""

    def __init__(self, statistic: PopulationPk, sample: Samples) -> None:
        self.statistic, names = statistic, statistic.parameters
        subject, time, dose, y = (
            sample.columns[name][0]
            for name in (statistic.subject, statistic.time, statistic.dose, statistic.concentration)
        )
        subjects = np.unique(subject, return_inverse=True)[1]
        doses = np.bincount(subjects, dose) / np.bincount(subjects)
        # Before the dose a proportional error has no variance, and an exact 0 there would pull a combined one to none.
        informative = {"additive": True, "proportional": False, "combined": y != 0}[statistic.error]
        rows = np.flatnonzero((time > 0) | informative)
        rows, self.unit = rows[np.argsort(subjects[rows], kind="stable")], np.abs(y).mean()
        self.subjects, self.times, self.y, self.doses = (
            subjects[rows],
            time[rows],
            y[rows] / self.unit,
            doses / self.unit,
        )
        self.random = np.array([names.index(name) for name in statistic.varying])
        ends = np.cumsum(np.bincount(self.subjects, minlength=len(doses)))
        self.data = (dosing.to_curve(names), self.random, ends, self.times, self.y, self.doses)
        self.size = len(names) + len(self.random)
        self.free = np.append(
            np.ones(self.size, bool), [name in statistic.errors for name in ("additive", "proportional")]
        )
        self.start = np.concatenate(
            [self._first_guess(), np.full(len(self.random), 0.3), np.full(len(statistic.errors), 0.2)]
        )
        self.modes = np.zeros((len(doses), len(self.random)))
        self.curvature: Floats | None = None  # at the sample's own fit; every refit starts with it
        everyone = np.ones((1, len(doses)))
        (self.solution,), (self.modes,) = self._fit(everyone)
        # Not from an sd of 0, where the gradient vanishes even if the resample has left that boundary.
        self.start = np.where(np.arange(len(self.start)) < len(names), self.solution, _away_from_zero(self.solution))

    def _first_guess(self) -> Floats:
        """The logs of `start`; what it leaves out comes from a search on all subjects pooled, with ka > ke."""
        guess = dict(dosing.SUMATRIPTAN)
        if self.statistic.model == "transit":  # the published shape, at the height of these data
            logs = np.tile(self.data[0] @ np.log(list(guess.values())), (len(self.times), 1))
            height = self.y.sum() / kernels.kinetics.concentrations(logs, self.times, self.doses[self.subjects]).sum()
            guess |= {name: guess[name] / height for name in ("cl", "v")}
        else:
            later = self.times[self.times > 0] if (self.times > 0).any() else np.ones(1)
            rates = np.geomspace(0.1 / later.max(), 3 / later.min(), 16)
            ke, ka = (rates[index][:, None] for index in np.triu_indices(len(rates), 1))
            t = np.maximum(self.times, 0)
            shapes = self.doses[self.subjects] * ka / (ka - ke) * (np.exp(-ke * t) - np.exp(-ka * t))
            heights = shapes @ self.y / np.square(shapes).sum(axis=1)
            best = np.argmax(heights * (shapes @ self.y))
            guess = {
                "cl": ke[best, 0] / heights[best],
                "v": 1 / heights[best],
                "ke": ke[best, 0],
                "ka": ka[best, 0],
                "lag": later.min() / 2,
            }
        return np.log([(guess | self.statistic.start)[name] for name in self.statistic.parameters])

    def _objective(self, weights: Floats, modes: Floats, known: Floats) -> Objective:
        """As a side effect it keeps each problem's `modes`, and what is `known` about its typical values."""

        def objective(at: Floats, which: NDArray[np.intp]) -> tuple[Floats, Floats, None]:
            whole = np.zeros((len(at), len(self.free)))
            whole[:, self.free] = at
            value, gradient, known[which] = kernels.kinetics.conditional(whole, weights, modes, which, *self.data)
            return value, np.ascontiguousarray(gradient[:, self.free]), None

        return objective

    def _fit(self, weights: Floats) -> tuple[Floats, Floats]:
        count, size, width = len(weights), len(self.statistic.parameters), len(self.start)
        modes, known = np.tile(self.modes, (count, 1, 1)), np.zeros((count, size, size))
        point, found = np.tile(self.start, (count, 1)), np.full((count, width), np.nan)
        objective, curvature = self._objective(weights, modes, known), np.zeros((count, width * (width + 1) // 2))
        limits: Any = {"settled": 1e-2, "longest": 0.5, "reached": point, "noise": 1e-6 * len(self.doses)}
        for attempt in range(4):  # BFGS, begun afresh from wherever it stalls
            again = np.isnan(found[:, 0]) & np.isfinite(point).all(axis=1)
            if not again.any():
                break
            if attempt or self.curvature is None:
                curvature[again] = curvature_by_differences(objective, point[again], np.flatnonzero(again), 1.0)
            else:
                curvature[again] = self.curvature
            found[again] = minimise(objective, np.where(again[:, None], point, np.nan), 1e-6, 60, curvature, **limits)[
                again
            ]
        variances = np.diagonal(np.linalg.inv(np.nan_to_num(known) + 1e-9 * np.eye(size)), axis1=1, axis2=2)
        found[~(np.abs(variances) < VAGUE**2).all(axis=1)] = np.nan
        return found, modes

    def as_terms(self, found: Floats) -> Floats:
        size, terms = len(self.statistic.parameters), np.abs(found)
        terms[terms < 1e-3] = 0  # an sd only ever approaches its boundary
        terms[:, :size] = np.exp(found[:, :size])
        terms[:, self.size] *= self.unit if "additive" in self.statistic.errors else 1
        return terms

    def refit(self, weights: Floats) -> Floats:
        if self.curvature is None and np.isfinite(self.start).all():
            size = len(self.statistic.parameters)
            objective = self._objective(
                np.ones((1, len(self.doses))), self.modes[None].copy(), np.zeros((1, size, size))
            )
            self.curvature = curvature_by_differences(objective, self.start[None], np.zeros(1, dtype=np.intp), 1.0)
        return self.as_terms(self._fit(weights)[0])

    def simulated(self, rng: np.random.Generator, count: int) -> Floats:
        """[count, rows] new subjects under the same doses and times."""
        names, whole = self.statistic.parameters, np.zeros(len(self.free))
        whole[self.free] = self.solution
        logs = np.tile(whole[: len(names)], (count, len(self.doses), 1))
        logs[..., self.random] += whole[len(names) : -2] * rng.standard_normal(
            (count, len(self.doses), len(self.random))
        )
        doses = self.doses[self.subjects]
        return self.unit * dosing.observed(rng, names, logs[:, self.subjects], self.times, doses, whole[-2:].tolist())


def _away_from_zero(sds: Floats) -> Floats:
    return np.where(np.abs(sds) < 0.01, np.copysign(0.05, sds), sds)


class PredictiveCheck(NamedTuple):
    """The observations; then, at `places` in time, [3, places] percentiles and their simulated 95% bands."""

    x: Floats
    y: Floats
    places: Floats
    observed: Floats
    low: Floats
    high: Floats


class PkFit(Fit):
    statistic: PopulationPk

    @cached_property
    def trials(self) -> list[Trial]:
        return [Trial(self.statistic, self.samples[e : e + 1]) for e in range(len(self.samples))]

    @cached_property
    def estimate(self) -> Floats:
        return np.vstack([trial.as_terms(trial.solution[None]) for trial in self.trials])

    @cached_property
    def rounding(self) -> Floats:
        return 1e-6 * self.estimate

    def evaluate(self, resamples: Resamples) -> Floats:
        assert isinstance(resamples, Clusters)
        each = zip(self.trials[resamples.tile.experiments], resamples.picks.weights(), strict=True)
        return np.array([trial.refit(copies).T for trial, copies in each])

    def predictive_check(self) -> PredictiveCheck | None:
        trial = self.trials[0]
        if np.isnan(trial.solution).any():
            return None
        simulated = trial.simulated(next(self.samples.streams.child("check").generators()), SIMULATIONS)
        every, planned = np.vstack([trial.y * trial.unit, simulated]), np.unique(trial.times)
        # Times that differ between subjects are binned, as many bins as a subject has rows.
        count = min(max(round(len(trial.times) / len(trial.doses)), 2), 20)
        edges = planned if len(planned) <= 20 else np.quantile(trial.times, np.arange(count) / count, method="higher")
        numbers = np.searchsorted(edges, trial.times, "right")
        bins = [numbers == number for number in np.unique(numbers)]
        percentiles = np.stack([np.percentile(every[:, rows], [5, 50, 95], axis=1) for rows in bins], axis=2)
        low, high = np.percentile(percentiles[:, 1:], [2.5, 97.5], axis=1)
        places = np.array([np.median(trial.times[rows]) for rows in bins])
        return PredictiveCheck(trial.times, every[0], places, percentiles[:, 0], low, high)
