"""Least squares, logistic and Poisson regression."""

from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import field_validator
from scipy import special

from covsim import kernels
from covsim.contracts import Floats, Population, Resamples, Samples, Setting, Statistic, Tile, Truth, require
from covsim.contracts.fit import Fit
from covsim.populations.finite import Finite
from covsim.resamples import AroundFit, LeaveOneOut, Replaced
from covsim.statistics.models.formula import Design, factors_of, orthogonalised, specimen, variables
from covsim.statistics.models.newton import minimise
from covsim.statistics.models.regression import RESPONSE, Local, Problems, Regression, RegressionFit
from covsim.streams import Streams

UNSEEN = "a level or range is new to the formula"


class FittedToRows(Statistic):
    """A model's truth is its population's own parameters, or its fit to all rows of a table."""

    def truth(self, population: Population) -> Truth | None:
        if not isinstance(population, Finite):
            return population.known(self)
        with np.errstate(all="ignore"):
            values = self.compute(population.rows)[0]
        require(
            np.isfinite(values).all(),
            "the model has no fit to all rows: it is singular, separated or does not converge",
        )
        return Truth(values)


class WithFormula(FittedToRows):
    formula: str = "y ~ x"
    _design: Any = None

    @field_validator("formula")
    @classmethod
    def _parses(cls, formula: str) -> str:
        variables(formula)
        return formula

    def columns_needed(self) -> dict[str, Any]:
        return {"covariates": variables(self.formula), "factors": factors_of(self.formula)}

    def prepared(self, population: Population, example: Samples) -> Self:
        prepared = self.model_copy()
        prepared._design = Design(self.formula, specimen(population))
        return prepared

    @property
    def design(self) -> Design:
        return self._design

    @property
    def terms(self) -> tuple[str, ...]:
        return self.design.terms

    @property
    def response(self) -> str:
        return str(self.design.response)


class Ols(WithFormula, Regression):
    """Least squares for a `formula`."""

    undefined_when: ClassVar[str] = f"the covariates are collinear, a value is not finite, or {UNSEEN}"

    def bind(self, samples: Samples) -> Fit:
        return OlsFit(self, samples)


class _Glm(WithFormula, Regression):
    undefined_when: ClassVar[str] = f"the covariates are collinear or separate the responses, or {UNSEEN}"
    additive: ClassVar[bool] = False
    needs_counts: ClassVar[bool] = True

    def possible(self, y: Floats) -> Any:
        raise NotImplementedError

    def check(self, setting: Setting) -> None:
        super().check(setting)
        wanted = "zeros and ones" if isinstance(self, Logistic) else "counts"
        y = self.design.matrices(setting.example.columns)[1]
        require(self.possible(y[~np.isnan(y)]).all(), f"the response must be {wanted}")

    def bind(self, samples: Samples) -> Fit:
        return GlmFit(self, samples)


class Logistic(_Glm):
    """Logistic regression for a `formula`."""

    def possible(self, y: Floats) -> Any:
        return (y == 0) | (y == 1)


class PoissonRegression(_Glm):
    """Poisson regression, with a log link, for a `formula`."""

    def possible(self, y: Floats) -> Any:
        return (y >= 0) & (y == np.rint(y))


class _LinearFit(RegressionFit):
    def __init__(self, statistic: Ols | _Glm, samples: Samples) -> None:
        super().__init__(statistic, samples)
        x, y = statistic.design.matrices(samples.columns)
        self.y = np.require(samples.columns.get(RESPONSE, y), requirements=["C", "W"])
        self.z, self.back = orthogonalised(x)

    @cached_property
    def designs(self) -> Floats:
        """[E, P, n]"""
        return np.ascontiguousarray(self.z.swapaxes(1, 2))

    def linear(self, owners: NDArray[np.intp], at: Floats) -> Floats:
        """[R, n] for fits that come experiment by experiment, as many of each."""
        designs = self.designs[owners[0] : owners[-1] + 1]
        return (at.reshape(len(designs), -1, at.shape[1]) @ designs).reshape(len(at), -1)


class OlsFit(_LinearFit):
    """Each refit is one step from the sample's own fit, and needs only weighted sums of fixed products."""

    def first_guess(self) -> Floats:
        return (self.y[:, None] @ self.z)[:, 0] / self.samples.n

    def solve(self, problems: Problems, start: Floats) -> Floats:
        residuals = problems.y - self.linear(problems.owners, start)
        return start + (residuals[:, None] @ self.z)[:, 0] / self.samples.n  # only ever for the sample itself

    def local(self, owners: NDArray[np.intp], at: Floats) -> Local:
        return Local(self.designs, owners, self.linear(owners, at))

    @cached_property
    def _products(self) -> Floats:
        rows, columns = np.tril_indices(self.z.shape[2])
        return np.concatenate([self.z[..., rows] * self.z[..., columns], self.z * self.residuals[..., None]], axis=2)

    def never_stores(self, resamples: Resamples) -> bool:
        return isinstance(resamples, LeaveOneOut)

    def refit(self, resamples: Resamples) -> Floats:
        rows, size = resamples.tile.experiments, self.z.shape[2]
        if isinstance(resamples, AroundFit):
            steps = resamples.errors @ self.z[rows] / self.samples.n
        else:
            if isinstance(resamples, LeaveOneOut):
                sums = np.moveaxis(resamples.means(self._products[rows]), 0, -1) * resamples.size
            else:
                sums = resamples.weights() @ self._products[rows]
            triangles, vectors = (
                np.ascontiguousarray(x) for x in np.split(sums.reshape(-1, sums.shape[-1]), [-size], axis=1)
            )
            steps = kernels.algebra.solve(triangles, vectors, 1e-10).reshape(*resamples.shape, size)
        return (self.solution[rows, None] + steps).reshape(-1, size)


class GlmFit(_LinearFit):
    statistic: _Glm
    accuracy = 1e-6

    def first_guess(self) -> Floats:
        guess = 0 * self.y if isinstance(self.statistic, Logistic) else np.log(self.y + 0.5)
        guess = np.where(self.statistic.possible(self.y), guess, np.nan)
        return (guess[:, None] @ self.z)[:, 0] / self.samples.n

    def solve(self, problems: Problems, start: Floats) -> Floats:
        data, logistic = (self.designs, *problems), isinstance(self.statistic, Logistic)
        return minimise(
            lambda at, which: kernels.likelihoods.glm(*data, which, at, logistic), start, 1e-7, 40, settled=1e-3
        )

    def local(self, owners: NDArray[np.intp], at: Floats) -> Local:
        linear = self.linear(owners, at)
        if isinstance(self.statistic, Logistic):
            return Local(self.designs, owners, mean := special.expit(linear), mean * special.expit(-linear))
        return Local(self.designs, owners, mean := np.exp(linear), mean)

    def simulated(self, streams: Streams, tile: Tile) -> Resamples:
        means, logistic = np.nan_to_num(self.fitted.mean[tile.experiments]), isinstance(self.statistic, Logistic)

        def draw(rng: np.random.Generator, e: int, out: Floats) -> None:
            out[:] = rng.random(out.shape) < means[e] if logistic else rng.poisson(means[e], out.shape)

        return Replaced(self.samples, tile, {RESPONSE: streams.fill(tile.span, (self.samples.n,), draw)})
