"""Populations of one column, `x`, drawn independently from a distribution."""

from abc import abstractmethod
from functools import cached_property
from typing import Annotated, Self, cast

import numpy as np
import scipy
from pydantic import Field, PositiveFloat, model_validator

from covsim.contracts import Columns, Law, Population
from covsim.populations.laws import Mixture, ScipyLaw, WithZeros

Share = Annotated[float, Field(ge=0, le=1)]


class OneColumn(Population):
    """Independent values from one `distribution`."""

    @abstractmethod
    def distribution(self) -> Law:
        """The law of x."""

    @cached_property
    def marginal(self) -> Law:
        """The `distribution`, made once."""
        return self.distribution()

    def law(self, column: str) -> Law | None:
        return self.marginal

    def draw(self, rng: np.random.Generator, experiments: int, n: int) -> Columns:
        """For a SciPy law; a subclass with any other draws in its own way."""
        return {"x": cast(ScipyLaw, self.marginal).draw(rng, (experiments, n))}


def _normal(mean: float, sd: float) -> ScipyLaw:
    return ScipyLaw(scipy.stats.norm, {"loc": mean, "scale": sd})


class Normal(OneColumn):
    """The normal distribution."""

    mean: float = 0
    sd: PositiveFloat = 1

    def distribution(self) -> Law:
        return _normal(self.mean, self.sd)

    def draw(self, rng: np.random.Generator, experiments: int, n: int) -> Columns:
        """The values that SciPy would draw, without its checks and copies."""
        if self.is_users_class:  # it may have a `distribution` of its own
            return super().draw(rng, experiments, n)
        x = rng.standard_normal((experiments, n))
        if (self.mean, self.sd) != (0, 1):
            x *= self.sd
            x += self.mean
        return {"x": x}


class Uniform(OneColumn):
    """Uniform between `low` and `high`."""

    low: float = 0
    high: float = 1

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low >= self.high:
            raise ValueError(f"low={self.low:g} must be under high={self.high:g}")
        return self

    def distribution(self) -> Law:
        return ScipyLaw(scipy.stats.uniform, {"loc": self.low, "scale": self.high - self.low})


class Exponential(OneColumn):
    """Exponential with mean `scale`."""

    scale: PositiveFloat = 1

    def distribution(self) -> Law:
        return ScipyLaw(scipy.stats.expon, {"scale": self.scale})


class Lognormal(OneColumn):
    """exp(normal(`mu`, `sigma`))."""

    mu: float = Field(0, ge=-100, le=100)
    sigma: float = Field(1, gt=0, le=10)

    def distribution(self) -> Law:
        return ScipyLaw(scipy.stats.lognorm, {"s": self.sigma, "scale": np.exp(self.mu)})


class Gamma(OneColumn):
    """The gamma distribution."""

    shape: PositiveFloat = 2
    scale: PositiveFloat = 1

    def distribution(self) -> Law:
        return ScipyLaw(scipy.stats.gamma, {"a": self.shape, "scale": self.scale})


class Laplace(OneColumn):
    """The double exponential distribution."""

    mean: float = 0
    scale: PositiveFloat = 1

    def distribution(self) -> Law:
        return ScipyLaw(scipy.stats.laplace, {"loc": self.mean, "scale": self.scale})


class Beta(OneColumn):
    """The beta distribution."""

    a: PositiveFloat = 2
    b: PositiveFloat = 5

    def distribution(self) -> Law:
        return ScipyLaw(scipy.stats.beta, {"a": self.a, "b": self.b})


class StudentT(OneColumn):
    """Student's t; `df=1` is the Cauchy."""

    df: PositiveFloat = 5

    def distribution(self) -> Law:
        return ScipyLaw(scipy.stats.t, {"df": self.df})


class Poisson(OneColumn):
    """Poisson counts."""

    mean: float = Field(1, gt=0, le=1e12)

    def distribution(self) -> Law:
        return ScipyLaw(scipy.stats.poisson, {"mu": self.mean})


class Bernoulli(OneColumn):
    """1 with probability `p`, else 0."""

    p: Share = 0.5

    def distribution(self) -> Law:
        return ScipyLaw(scipy.stats.bernoulli, {"p": self.p})

    def draw(self, rng: np.random.Generator, experiments: int, n: int) -> Columns:
        return {"x": (rng.random((experiments, n)) < self.p).astype(float)}


class Contaminated(OneColumn):
    """Normal(0, 1), but a `share` of the values come from normal(`mean`, `sd`)."""

    share: Share = 0.1
    mean: float = 0
    sd: PositiveFloat = 5

    def distribution(self) -> Law:
        return Mixture(_normal(0, 1), _normal(self.mean, self.sd), self.share)

    def draw(self, rng: np.random.Generator, experiments: int, n: int) -> Columns:
        x = rng.standard_normal((experiments, n))
        return {"x": np.where(rng.random(x.shape) < self.share, self.mean + self.sd * x, x)}


class ZeroInflated(Lognormal):
    """Lognormal, but a `share` of the values are 0."""

    share: float = Field(0.3, ge=0, lt=1)

    def distribution(self) -> Law:
        return WithZeros(super().distribution(), self.share)

    def draw(self, rng: np.random.Generator, experiments: int, n: int) -> Columns:
        x = rng.lognormal(self.mu, self.sigma, (experiments, n))
        return {"x": np.where(rng.random(x.shape) < self.share, 0.0, x)}
