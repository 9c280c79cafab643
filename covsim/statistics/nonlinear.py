"""Nonlinear least squares."""

from typing import ClassVar, Self

import numpy as np
from pydantic import model_validator

from covsim import kernels, usercode
from covsim.contracts import (
    Estimand,
    Fit,
    Floats,
    Header,
    Needs,
    Numbers,
    Population,
    Samples,
    Setting,
    TermBounds,
    UserFunction,
    require,
)
from covsim.contracts.arrays import data_rounding
from covsim.contracts.estimands import CurveParameters
from covsim.errors import unknown
from covsim.models.curves import CURVES, CurveName
from covsim.models.newton import minimise
from covsim.resamples import RESPONSE
from covsim.statistics.linear import FittedToRows
from covsim.statistics.regression import Linearised, Problems, Refit, Regression, RegressionFit


class Nonlinear(FittedToRows, Regression):
    """Least squares of `y` on a `curve` of `x`: a built-in one, or `f(x, a, b, ...)` with its `start`."""

    best_methods: ClassVar[tuple[str, ...]] = ("t",)
    undefined_when: ClassVar[str] = "the data do not settle the curve's parameters, or it needs a better `start`"
    curve: CurveName | UserFunction = "emax"
    x: str = "x"
    y: str = "y"
    start: dict[str, float] | None = None

    @model_validator(mode="after")
    def _can_start(self) -> Self:
        for name in (self.start or {}).keys() - set(self.terms):
            raise unknown("parameter of the curve", name, self.terms)
        if (self.start or callable(self.curve)) and len(self.start or {}) < len(self.terms):
            raise ValueError(f"`start` must give a first guess for each of {', '.join(self.terms)}")
        return self

    @property
    def is_user_code(self) -> bool:
        return callable(self.curve)

    @property
    def terms(self) -> tuple[str, ...]:
        if callable(self.curve):
            return tuple(usercode.required(usercode.parameters_of(self.curve))[1:])
        return CURVES[self.curve].terms

    @property
    def response(self) -> str:
        return self.y

    @property
    def estimand(self) -> Estimand:
        return CurveParameters(columns=(self.x, self.y), curve=None if callable(self.curve) else self.curve)

    def columns_needed(self, header: Header) -> Needs:
        return Needs(column=[self.x, self.y])

    def check(self, setting: Setting) -> None:
        super().check(setting)
        columns = setting.example.columns
        for name in (self.x, self.y):
            numeric = name in columns and columns[name].dtype.kind == "f"
            require(numeric, f"there is no column of numbers {name!r}; the columns are {', '.join(columns)}")
        if callable(curve := self.curve):
            guesses = [np.full((2, 1), (self.start or {})[name]) for name in self.terms]
            title = f"curve {usercode.name_of(curve)}"
            (result,), incidents = usercode.call_each(lambda _: curve(columns[self.x].copy(), *guesses), [0], title)
            why = f"the curve must take arrays that broadcast, as NumPy's functions do {incidents.failures.get(0, '')}"
            require(np.shape(result) == (2, setting.example.n), why.strip())

    def bounds(self, population: Population) -> TermBounds:
        """A built-in curve's level and height are free, and its other parameters positive."""
        return np.where((np.arange(len(self.terms)) < 2) | self.is_user_code, -np.inf, 0), np.inf

    def bind(self, samples: Samples) -> Fit:
        return NonlinearFit(self, samples)


class NonlinearFit(RegressionFit):
    """Gauss-Newton fits of the curve."""

    statistic: Nonlinear
    accuracy = 1e-4

    def __init__(self, statistic: Nonlinear, samples: Samples) -> None:
        super().__init__(statistic, samples)
        size = len(statistic.terms)
        self.x = samples.columns[statistic.x]
        self.y = np.require(samples.columns.get(RESPONSE, samples.columns[statistic.y]), requirements=["C", "W"])
        self.back = np.broadcast_to(np.eye(size), (len(samples), size, size))

    def first_guess(self) -> Floats:
        statistic = self.statistic
        if statistic.start or callable(statistic.curve):
            return np.tile([(statistic.start or {})[name] for name in statistic.terms], (len(self.y), 1))
        # Level and height are linear, so only the shape needs searching.
        curve = CURVES[statistic.curve]
        level = self.y.mean(axis=1, keepdims=True)
        tried = []
        for rest in curve.guesses(np.abs(self.x).mean(axis=1, keepdims=True)):
            shape = curve.shape(self.x, *rest)[0]
            centre = shape.mean(axis=1, keepdims=True)
            product = ((shape - centre) * (self.y - level)).mean(axis=1, keepdims=True)
            height = product / shape.var(axis=1, keepdims=True)
            tried.append(np.hstack([level - height * centre, height, *rest, np.nan_to_num(height * product)]))
        every = np.array(tried)
        return every[every[..., -1].argmax(axis=0), np.arange(len(self.y)), :-1]

    def _linearised(self, owners: Numbers, at: Floats) -> tuple[Floats, Floats]:
        """[R, n] the curve, and [P, R, n] its derivatives."""
        is_one_sample = len(owners) and owners[0] == owners[-1]
        x = self.x[owners[:1] if is_one_sample else owners]
        curve, parameters = self.statistic.curve, at.T[..., None]
        slopes = np.empty((at.shape[1], len(at), x.shape[1]))
        if not callable(curve):
            shape, *by_rest = CURVES[curve].shape(x, *np.where(parameters[2:] > 0, parameters[2:], np.nan))
            slopes[0] = 1
            slopes[1] = shape
            for slope, by_one in zip(slopes[2:], by_rest, strict=True):
                np.multiply(by_one, parameters[1], out=slope)
            return parameters[0] + parameters[1] * shape, slopes
        guesses = np.abs([(self.statistic.start or {})[name] for name in self.statistic.terms])
        nudges = 1e-5 * (np.abs(parameters) + 0.01 * np.where(guesses, guesses, 1)[:, None, None])
        for i, nudge in enumerate(nudges):  # central differences
            ahead, behind = parameters.copy(), parameters.copy()
            ahead[i] += nudge
            behind[i] -= nudge
            slopes[i] = (curve(x.copy(), *ahead) - curve(x.copy(), *behind)) / (2 * nudge)
        return curve(x.copy(), *parameters.copy()), slopes

    def solve(self, problems: Problems, start: Floats) -> Refit:
        def objective(at: Floats, which: Numbers) -> tuple[Floats, Floats, Floats]:
            mean, slopes = self._linearised(problems.owners[which], at)
            return kernels.algebra.least_squares(slopes, problems.y[which] - mean, problems.weights[which])

        # A gain of 1e-8 variances is a step of 1e-4 standard errors; an exact fit ends at rounding.
        n = self.samples.n
        floor = self.samples.n * data_rounding(self.y)[problems.owners, 0] ** 2
        return Refit(minimise(objective, start, lambda value, which: 2e-8 * value / n + floor[which], 100))

    def local(self, owners: Numbers, at: Floats) -> Linearised:
        mean, slopes = self._linearised(owners, at)
        return Linearised(np.ascontiguousarray(slopes.swapaxes(0, 1)), np.arange(len(at)), mean)
