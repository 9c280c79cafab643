"""Populations that follow a regression model, so that its coefficients are the truth."""

import re
from abc import abstractmethod
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator
from scipy import special

from covsim.contracts import Columns, Design, Floats, Population, Statistic, Truth
from covsim.contracts.estimands import Coefficients, CurveParameters, Link
from covsim.errors import unknown
from covsim.models.curves import CURVES, CurveName

Errors = Literal["normal", "skewed", "heteroscedastic"]


def _errors(rng: np.random.Generator, kind: Errors, x: Floats) -> Floats:
    """Mean 0, and variance 1 on average over a standardised x."""
    if kind == "skewed":
        return rng.standard_exponential(x.shape) - 1
    return rng.standard_normal(x.shape) * (np.abs(x) if kind == "heteroscedastic" else 1)


class _WithCovariates(Population):
    """Standard normal covariates, `x` or `x1`, `x2`, ...: drawn anew, or fixed at evenly spaced quantiles."""

    link: ClassVar[Link]
    intercept: float = 0
    slope: float = 1
    covariates: int = Field(1, ge=1, le=50)
    x: Literal["random", "fixed"] = "random"

    @property
    def names(self) -> list[str]:
        """Of the covariates."""
        return ["x"] if self.covariates == 1 else [f"x{i + 1}" for i in range(self.covariates)]

    @abstractmethod
    def response(self, rng: np.random.Generator, linear: Floats, first: Floats) -> Floats:
        """[E, n] y, from the linear predictor and the first covariate."""

    def noise(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        """Random covariates."""
        return rng.standard_normal(shape)

    def draw(self, rng: np.random.Generator, experiments: int, n: int) -> Columns:
        if self.x == "random":
            x = self.noise(rng, (self.covariates, experiments, n))
        else:
            # The same values in every covariate, each in an order of its own.
            grid = special.ndtri((np.arange(n) + 0.5) / n)
            rng_of_design = np.random.default_rng(n)
            design = np.array([grid, *(rng_of_design.permutation(grid) for _ in self.names[1:])])
            x = design[:, None].repeat(experiments, axis=1)
        y = self.response(rng, self.intercept + self.slope * x.sum(axis=0), x[0])
        return dict(zip(self.names, x, strict=True)) | {"y": y}

    def known(self, statistic: Statistic) -> Truth | None:
        estimand = statistic.estimand
        if not isinstance(estimand, Coefficients) or estimand.link != self.link:
            return None
        if estimand.response != "y" or not estimand.is_plain or not {"Intercept", *self.names} <= set(estimand.terms):
            return None
        # The model is right, so whatever else the formula adds has no effect, unless it is made from y.
        if any(re.search(r"\by\b", term) for term in estimand.terms):
            return None
        values = {"Intercept": self.intercept} | dict.fromkeys(self.names, self.slope)
        return Truth(np.array([values.get(term, 0.0) for term in estimand.terms]))


class LinearModel(_WithCovariates):
    """y = intercept + slope x + error. With a `cluster_size`, x and errors are correlated by `icc` in clusters."""

    link: ClassVar[Link] = "identity"
    errors: Errors = "normal"
    sd: PositiveFloat = 1
    cluster_size: PositiveInt = 1
    icc: float = Field(0.5, ge=0, le=1)

    @property
    def design(self) -> Design:
        return Design(cluster="cluster" if self.cluster_size > 1 else None)

    def _clustered(self, rng: np.random.Generator, own: Floats) -> Floats:
        if self.cluster_size == 1:
            return own
        shared = rng.standard_normal(own.shape)[..., np.arange(own.shape[-1]) // self.cluster_size]
        return np.sqrt(self.icc) * shared + np.sqrt(1 - self.icc) * own

    def noise(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        return self._clustered(rng, rng.standard_normal(shape))

    def response(self, rng: np.random.Generator, linear: Floats, first: Floats) -> Floats:
        return linear + self.sd * self._clustered(rng, _errors(rng, self.errors, first))

    def draw(self, rng: np.random.Generator, experiments: int, n: int) -> Columns:
        columns = super().draw(rng, experiments, n)
        if self.cluster_size > 1:
            columns["cluster"] = np.broadcast_to((np.arange(n) // self.cluster_size).astype(float), (experiments, n))
        return columns


class LogisticModel(_WithCovariates):
    """y is 1 with log odds intercept + slope x."""

    link: ClassVar[Link] = "logit"

    def response(self, rng: np.random.Generator, linear: Floats, first: Floats) -> Floats:
        return (rng.random(linear.shape) < special.expit(linear)).astype(float)


class PoissonModel(_WithCovariates):
    """Counts y with log mean intercept + slope x, and variance mean + `overdispersion` x mean^2."""

    link: ClassVar[Link] = "log"
    intercept: float = Field(0.5, le=20)
    slope: float = Field(0.5, ge=-2, le=2)
    overdispersion: NonNegativeFloat = 0

    def response(self, rng: np.random.Generator, linear: Floats, first: Floats) -> Floats:
        frailty = rng.gamma(1 / self.overdispersion, self.overdispersion, linear.shape) if self.overdispersion else 1
        return rng.poisson(np.exp(linear) * frailty).astype(float)


_USUAL = {"e0": 1.0, "emax": 10.0, "ec50": 2.0, "hill": 2.0, "floor": 1.0, "amplitude": 10.0, "rate": 0.5}


class CurveModel(Population):
    """y = `curve`(x) + error, with x uniform up to `x_max`. `values` replaces the curve's usual parameters."""

    curve: CurveName = "emax"
    values: dict[str, float] = {}
    x: Literal["random", "fixed"] = "fixed"
    x_max: PositiveFloat = 10
    errors: Errors = "normal"
    sd: PositiveFloat = 0.5

    @model_validator(mode="after")
    def _known_names(self) -> Self:
        for name in self.values.keys() - set(CURVES[self.curve].terms):
            raise unknown(f"parameter of {self.curve}", name, CURVES[self.curve].terms)
        if min(self._truth[2:]) <= 0:
            raise ValueError(f"{' and '.join(CURVES[self.curve].terms[2:])} must be positive")
        return self

    @property
    def _truth(self) -> list[float]:
        return [(_USUAL | self.values)[name] for name in CURVES[self.curve].terms]

    def draw(self, rng: np.random.Generator, experiments: int, n: int) -> Columns:
        share = rng.random((experiments, n)) if self.x == "random" else np.tile(np.linspace(0, 1, n), (experiments, 1))
        with np.errstate(over="ignore"):
            mean = CURVES[self.curve](self.x_max * share, *self._truth)
        return {"x": self.x_max * share, "y": mean + self.sd * _errors(rng, self.errors, (share - 0.5) * np.sqrt(12))}

    def known(self, statistic: Statistic) -> Truth | None:
        is_the_curve = statistic.estimand == CurveParameters(columns=("x", "y"), curve=self.curve)
        return Truth(np.array(self._truth)) if is_the_curve else None
