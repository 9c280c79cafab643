"""What linear, generalised linear and nonlinear fits share: refitting, and three kinds of standard error."""

from abc import abstractmethod
from copy import copy
from functools import cached_property, partial
from typing import ClassVar, NamedTuple

import numpy as np

from covsim import kernels
from covsim.contracts import (
    ROUNDING,
    Fit,
    Floats,
    Mask,
    Numbers,
    Real,
    Reasons,
    Resamples,
    Samples,
    Scheme,
    Setting,
    Statistic,
    Tile,
    require,
)
from covsim.contracts.fit import by_term
from covsim.resamples import RESPONSE, AroundFit, Clusters, Replaced
from covsim.streams import Streams


class Regression(Statistic):
    """A model for the mean of a response, whose coefficients are the terms."""

    has_se: ClassVar[bool] = True
    takes_weights: ClassVar[bool] = True
    uses_groups: ClassVar[bool] = True
    has_model: ClassVar[bool] = True
    error_kinds: ClassVar[tuple[str, ...]] = ("model", "hc3", "cluster")
    has_residuals: ClassVar[bool] = True

    @property
    @abstractmethod
    def response(self) -> str:
        """The name of what is fitted."""

    def compute(self, samples: Samples) -> Floats:
        return self.bind(samples).estimate

    def observations(self, samples: Samples) -> Floats:
        """How many each sample has: a number, or [E, 1] where a row may stand for several."""
        return np.array(samples.n)

    def check(self, setting: Setting) -> None:
        size, example = len(self.terms), setting.example
        is_enough = example.n >= size and (self.observations(example) > size).all()
        require(is_enough, f"{size} coefficients need more rows than that")

    def se_suits(self, scheme: Scheme, samples: Samples) -> bool:
        if scheme.for_dependent_rows:
            return samples.design.cluster is not None and scheme.shared_column(samples) == samples.design.cluster
        return True


class Problems(NamedTuple):
    """Weighted fits: the experiment that each belongs to, and its [R, n] responses and weights."""

    owners: Numbers
    y: Floats
    weights: Floats


class Refit(NamedTuple):
    """[R, P] fits. One that lacks a factor's level leaves some terms unsettled, but not all."""

    at: Floats
    pins: Floats | None = None  # added to the information's diagonal, they hold the unsettled directions still
    is_defined: Mask | None = None  # for each term


class Linearised(NamedTuple):
    """For R fits: derivatives `slopes[places]`, [R, P, n]; each row's mean, and its variance up to a dispersion."""

    slopes: Floats
    places: Numbers  # the fits of a linear model share their sample's design
    mean: Floats
    variance: Floats | None = None  # where it is not constant

    def cross_products(self, weights: Floats) -> Floats:
        """[R, P, P]"""
        return kernels.algebra.cross_products(self.slopes, self.places, np.ascontiguousarray(weights))

    def inverse_information(self, weights: Floats, pins: Floats | None = None) -> Floats:
        """[R, P, P] for the rows' weights; `Refit` explains the pins."""
        information = self.cross_products(weights if self.variance is None else weights * self.variance)
        if pins is not None:
            information += pins[:, None] * np.eye(pins.shape[1])
        return kernels.algebra.inverses(information)

    def room(self, inverse: Floats) -> Floats:
        """[R, n] one less the leverage; NaN for a row that alone fixes a coefficient."""
        leverages = kernels.algebra.quadratic_forms(self.slopes, self.places, inverse)
        room = np.subtract(1, leverages if self.variance is None else leverages * self.variance, out=leverages)
        room[room <= 1e-10] = np.nan
        return room


class RegressionFit(Fit):
    """Subclasses work in coordinates of their choice; `back[E, P, P]` takes those to the terms."""

    statistic: Regression
    y: Floats
    back: Floats
    accuracy = 0.0  # of an iterated fit, in standard errors
    errors: str | None = None

    @abstractmethod
    def first_guess(self) -> Floats:
        """[E, P] where the samples' own fits start."""

    @abstractmethod
    def solve(self, problems: Problems, start: Floats) -> Refit:
        """The fit of each problem, from `start[R, P]`."""

    @abstractmethod
    def local(self, owners: Numbers, at: Floats) -> Linearised:
        """The model around the parameters `at[R, P]`, for the samples that `owners` names."""

    def simulated(self, streams: Streams, tile: Tile) -> Resamples:
        """New responses from the fitted model."""
        n, residuals = self.samples.n, self.residuals[tile.experiments]
        errors = kernels.variates.standard(streams.words, True, n, tile.span.start, tile.span.stop)
        errors *= np.sqrt(np.vecdot(residuals, residuals) / (n - self.back.shape[1]))[:, None, None]
        return AroundFit(self.samples, tile, RESPONSE, self.fitted.mean, errors)

    @cached_property
    def own(self) -> Problems:
        """The samples themselves, as problems."""
        return Problems(np.arange(len(self.y)), self.y, np.ones(self.y.shape))

    @cached_property
    def own_fit(self) -> Refit:
        """The samples' own fits."""
        usable = np.isfinite(self.back).all(axis=(1, 2)) & np.isfinite(self.y).all(axis=1)
        return self.solve(self.own, np.where(np.reshape(usable, (-1, 1)), self.first_guess(), np.nan))

    @property
    def solution(self) -> Floats:
        """[E, P] in the subclass's coordinates."""
        return self.own_fit.at

    @cached_property
    def estimate(self) -> Floats:
        values = (self.back @ self.solution[..., None])[..., 0]
        return values if self.own_fit.is_defined is None else np.where(self.own_fit.is_defined, values, np.nan)

    @cached_property
    def _own_inverse(self) -> Floats:
        return self.fitted.inverse_information(self.own.weights, self.own_fit.pins)

    @cached_property
    def fitted(self) -> Linearised:
        """The model around the samples' own fits."""
        return self.local(self.own.owners, self.solution)

    @cached_property
    def residuals(self) -> Floats:
        """[E, n] the responses less their fitted means."""
        return self.y - self.fitted.mean

    @cached_property
    def adjusted_residuals(self) -> Floats:
        """Divided by sqrt(1 - leverage), which gives each the variance of its error."""
        room = self.fitted.room(self._own_inverse)
        return np.where(room > 0, self.residuals / np.sqrt(room), 0)

    @cached_property
    def rounding(self) -> Floats:
        inverse = self.back @ self._own_inverse
        reach = np.abs(inverse @ self.fitted.slopes).sum(axis=2)
        of_data = ROUNDING * np.abs(self.y).max(axis=1, keepdims=True) * reach
        of_sums = ROUNDING * (np.abs(self.back) @ np.abs(self.solution[..., None]))[..., 0]
        if not self.accuracy:
            return of_data + of_sums
        return of_data + of_sums + self.accuracy * self._errors("model", self.own, self.own_fit)

    def problems(self, resamples: Resamples) -> Problems:
        """One for each resample."""
        owners = np.repeat(self.own.owners[resamples.tile.experiments], resamples.shape[1])
        if isinstance(resamples, Replaced):
            y = resamples.replaced[RESPONSE].reshape(len(owners), -1)
            return Problems(owners, y, np.ones(y.shape))
        return Problems(owners, self.y[owners], np.ascontiguousarray(resamples.weights()).reshape(len(owners), -1))

    def refit(self, resamples: Resamples) -> Refit:
        """E x B fits, each started from its sample's own fit."""
        problems = self.problems(resamples)
        return self.solve(problems, self.solution[problems.owners])

    def evaluate(self, resamples: Resamples) -> Floats:
        if _changes_data(resamples):
            return super().evaluate(resamples)
        refit = self.refit(resamples)
        values = self.back[resamples.tile.experiments] @ by_term(refit.at, resamples)
        if refit.is_defined is not None:
            values[~by_term(refit.is_defined, resamples)] = np.nan
        return values

    @cached_property
    def _variants(self) -> dict[str | None, Fit]:
        """Apart from what is remembered, which they share: holding themselves, they would outlive their task."""
        return {}

    def with_errors(self, kind: str | None) -> Fit:
        if kind not in self._variants:
            _ = self.solution  # so that the copy need not fit again
            other = copy(self)
            other.errors = kind
            for own in ("se", "_variants"):
                vars(other).pop(own, None)
            self._variants[kind] = other
        return self._variants[kind]

    @property
    def _kind(self) -> str:
        return self.errors or ("cluster" if self.samples.design.cluster else "model")

    @cached_property
    def clusters(self) -> Numbers:
        """[E, n] each row's cluster, numbered from 0."""
        labels = self.samples.columns[self.samples.design.cluster or ""]
        return np.array([np.unique(row, return_inverse=True)[1] for row in labels])

    @cached_property
    def se(self) -> Floats:
        return self._errors(self._kind, self.own, self.own_fit)

    @property
    def why_no_se(self) -> Reasons:
        if self._kind != "hc3":
            return {}
        reasons: dict[str, Mask] = {}
        undefined = np.flatnonzero(np.isnan(self.se[:, 0]) & np.isfinite(self.solution[:, 0]))
        if len(undefined):
            room = self.fitted.room(self._own_inverse)
        for e in undefined:
            if rows := self.samples.named_rows(np.isnan(room[e])):
                why = f"HC3 is undefined, since the leverage is 1 in {rows}; leave that out, or use errors=model"
                reasons.setdefault(why, np.zeros((len(self.y), 1), dtype=bool))[e] = True
        return reasons

    @property
    def degrees_of_freedom(self) -> Real | Numbers:
        if self._kind == "cluster":
            return self.clusters.max(axis=1, keepdims=True)
        count = self.statistic.observations(self.samples) if self._kind == "model" else self.samples.n
        return count - self.back.shape[1]

    def evaluate_se(self, resamples: Resamples) -> Floats:
        if _changes_data(resamples):
            return self._on_each(resamples, lambda samples: self.statistic.bind(samples).with_errors(self.errors).se)
        assert self._kind != "cluster" or isinstance(resamples, Clusters | Replaced)
        return by_term(self._errors(self._kind, self.problems(resamples), self.refit(resamples)), resamples)

    def _errors(self, kind: str, problems: Problems, fits: Refit) -> Floats:
        """[R, P]. A weight counts copies of a row, or of a whole cluster."""
        at = fits.at
        local, weights = self.local(problems.owners, at), problems.weights
        inverse = local.inverse_information(weights, fits.pins)
        residuals = problems.y - local.mean
        back = self.back[problems.owners]
        rows = np.einsum("rn->r", weights)[:, None]
        freedom = rows - at.shape[1]
        if kind == "model":
            dispersion = (
                np.vecdot(weights * residuals, residuals)[:, None] / freedom if self.statistic.has_residuals else 1
            )
            return np.sqrt(dispersion * _diagonal(back, inverse))
        if kind == "hc3":
            residuals /= local.room(inverse)
            if np.isnan(residuals).any():  # only a row that was drawn can leave the error undefined
                residuals[weights == 0] = 0
            residuals *= residuals
            residuals *= weights
            return np.sqrt(np.maximum(_diagonal(back @ inverse, local.cross_products(residuals)), 0))
        influence = back @ inverse @ local.slopes[local.places]
        clusters = self.clusters[problems.owners]
        width = int(clusters.max()) + 1
        by_cluster = partial(_cluster_sums, clusters + width * np.arange(len(at))[:, None], width)
        copies = by_cluster(weights) / np.maximum(by_cluster(np.ones(1)), 1)
        meat = [(copies * by_cluster(residuals * column) ** 2).sum(axis=1) for column in influence.swapaxes(0, 1)]
        count = copies.sum(axis=1, keepdims=True)
        return np.sqrt(np.column_stack(meat) * cluster_factor(count, rows, at.shape[1]))


def cluster_factor(clusters: Real | Numbers, rows: Real, terms: int) -> Floats:
    """CR1's, for small samples: G / (G - 1) x (n - 1) / (n - P)."""
    return np.divide(clusters * (rows - 1), (clusters - 1) * (rows - terms))


def _cluster_sums(cells: Numbers, width: int, values: Floats) -> Floats:
    """[R, width] sums of `values`, where `cells[R, n]` numbers the clusters on from one fit to the next."""
    sums = np.bincount(cells.ravel(), np.broadcast_to(values, cells.shape).ravel(), len(cells) * width)
    return sums.astype(float, copy=False).reshape(-1, width)


def _changes_data(resamples: Resamples) -> bool:
    """Whether the columns that the design is made from may be new, and not just the response."""
    if isinstance(resamples, AroundFit):
        return resamples.column != RESPONSE
    return isinstance(resamples, Replaced) and RESPONSE not in resamples.replaced


def _diagonal(outer: Floats, inner: Floats) -> Floats:
    """[R, P] of outer x inner x outer'."""
    return np.einsum("rij,rij->ri", outer @ inner, outer)
