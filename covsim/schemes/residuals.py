"""Schemes that keep a regression's covariates and make new responses around its fit."""

from abc import abstractmethod
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import field_validator

from covsim import kernels
from covsim.contracts import Floats, Resamples, Samples, Scheme, Setting, Tile, require
from covsim.models.formula import specimen, variables
from covsim.resamples import AroundFit, gather
from covsim.schemes.fitted import pairs_with
from covsim.statistics import Fit, Ols
from covsim.statistics.linear import WithFormula
from covsim.statistics.regression import RESPONSE, Regression, RegressionFit
from covsim.streams import Streams


def _require_it_holds(model: Ols, setting: Setting) -> None:
    """New responses follow the scheme's model, so they lose whatever the statistic looks for beyond it."""
    statistic, example = setting.statistic, setting.example
    lacking = "the scheme's formula must hold the statistic's model, but it lacks"
    if isinstance(statistic, Regression):
        has_matrix = isinstance(statistic, WithFormula) and statistic.response == model.response
        require(has_matrix, f"{lacking} its curve or its response; leave the formula out")
        assert isinstance(statistic, WithFormula)
        rows = specimen(setting.population)
        (own, _, own_offset), (wanted, _, offset) = (one.design.matrices(rows) for one in (model, statistic))
        own, wanted = own[0], np.column_stack([wanted[0], (offset - own_offset)[0]])
        usable = np.isfinite(own).all(axis=1) & np.isfinite(wanted).all(axis=1)
        own, wanted = (x[usable] / np.linalg.norm(x[usable], axis=0).clip(1e-300) for x in (own, wanted))
        beyond = np.linalg.norm(wanted - own @ np.linalg.lstsq(own, wanted)[0], axis=0) > 1e-7
        require(not beyond.any(), f"{lacking} {', '.join(np.array([*statistic.terms, 'the same offset'])[beyond][:5])}")
        return
    # Of any other statistic, only this can be seen: which columns it sets against the response.
    for name in sorted(example.columns.keys() - {*model.design.variables, example.design.cluster}):
        require(not pairs_with(statistic, example, name), f"{lacking} {name}")


class _AroundFit(Scheme):
    """The model is the statistic's own, or, for any other statistic, least squares on `formula`."""

    yields: ClassVar[Literal["rows", "weights", "values"]] = "values"
    formula: str | None = None
    _model: Ols | None = None

    @field_validator("formula")
    @classmethod
    def _parses(cls, formula: str | None) -> str | None:
        if formula is not None:
            variables(formula)
        return formula

    @abstractmethod
    def errors(self, model: RegressionFit, streams: Streams, tile: Tile) -> Floats:
        """[E, B, n]"""

    def prepared(self, setting: Setting) -> Self:
        if self.formula is None:
            return self
        prepared = self.model_copy()
        prepared._model = Ols(formula=self.formula).prepared(setting.population, setting.example)
        return prepared

    @property
    def revision(self) -> int:
        """For a formula with knots or the like, whose cells in format 1 depend on their batch."""
        return int(self._model is not None and bool(self._model.design.spec.rhs.transform_state))

    def check(self, setting: Setting) -> None:
        if self._model is None:
            has_errors = isinstance(setting.statistic, Regression) and setting.statistic.additive
            require(has_errors, f"{self.kind} needs the statistic ols or nonlinear, or a `formula` of its own")
        else:
            response = self._model.response
            require(response in setting.example.columns, "the left side of the scheme's formula must be a plain column")
            require(not setting.statistic.needs_counts, "added errors would spoil the counts that this statistic needs")
            _require_it_holds(self._model, setting)

    def draw(self, fit: Fit, streams: Streams, tile: Tile) -> Resamples:
        model, name = fit, RESPONSE
        if (statistic := self._model) is not None:
            model, name = fit.remember(self, lambda: statistic.bind(fit.samples)), statistic.response
        assert isinstance(model, RegressionFit)
        return AroundFit(fit.samples, tile, name, model.fitted.mean, self.errors(model, streams, tile))


class Residual(_AroundFit):
    """The fit plus its leverage-adjusted, centred residuals, drawn with replacement."""

    def errors(self, model: RegressionFit, streams: Streams, tile: Tile) -> Floats:
        residuals, n = model.adjusted_residuals[tile.experiments], model.samples.n
        drawn = kernels.draws.indices(streams.words, n, n, tile.span.start, tile.span.stop)
        return gather(residuals - residuals.mean(axis=1, keepdims=True), np.ascontiguousarray(drawn))


class Wild(_AroundFit):
    """The fit plus each row's own leverage-adjusted residual times a random factor; one for each cluster, if any."""

    weights: Literal["rademacher", "mammen"] = "rademacher"

    def shared_column(self, samples: Samples) -> str | None:
        return samples.design.cluster

    def usual_errors(self, samples: Samples) -> str:
        return "cluster" if samples.design.cluster else "hc3"

    def errors(self, model: RegressionFit, streams: Streams, tile: Tile) -> Floats:
        cluster, span = model.samples.design.cluster, tile.span
        membership = None if cluster is None else np.unique(model.samples.columns[cluster][0], return_inverse=True)[1]
        count = model.samples.n if membership is None else int(membership.max()) + 1
        if self.weights == "rademacher":
            coins = np.ascontiguousarray(kernels.draws.indices(streams.words, 2, count, span.start, span.stop))
            factors = gather(np.tile([-1.0, 1.0], (len(coins), 1)), coins)
        else:  # two values with mean 0, and second and third moment 1
            root = np.sqrt(5)
            factors = streams.fill(span, (count,), lambda rng, e, out: rng.random(out=out))
            factors = (1 - root) / 2 + root * (factors >= (root + 1) / (2 * root))
        factors = factors if membership is None else factors[..., membership]
        return np.multiply(factors, model.adjusted_residuals[tile.experiments, None], out=factors)
