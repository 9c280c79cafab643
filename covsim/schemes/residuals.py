"""Schemes that keep a regression's covariates and make new responses around its fit."""

from abc import abstractmethod
from typing import ClassVar, Literal, Self, cast

import numpy as np
from pydantic import field_validator

from covsim.contracts import Columns, Fit, Floats, Resamples, Samples, Scheme, Setting, Tile, Yields, require
from covsim.contracts.estimands import Coefficients
from covsim.models.formula import ModelMatrix, variables
from covsim.populations.specimen import specimen
from covsim.resamples import RESPONSE, AroundFit, FromPool, from_pool
from covsim.schemes.fitted import pairs_with
from covsim.statistics import Ols
from covsim.statistics.regression import RegressionFit
from covsim.streams import Streams

LACKING = "the scheme's formula must hold the statistic's model, but it lacks"


def _require_it_holds(model: Ols, setting: Setting) -> None:
    """New responses follow the scheme's model, so they lose whatever the statistic looks for beyond it."""
    statistic = setting.statistic
    example = setting.example
    estimand = setting.statistic.estimand
    if isinstance(estimand, Coefficients) and estimand.response == model.response:
        beyond = _terms_beyond(model.design, estimand, specimen(setting.population))
        require(not beyond, f"{LACKING} {', '.join(beyond[:5])}")
        return
    require(not statistic.has_residuals, f"{LACKING} its curve or its response; leave the formula out")
    # Of any other statistic, only this can be seen: which columns it sets against the response.
    for name in sorted(example.columns.keys() - {*model.design.variables, example.design.cluster}):
        require(not pairs_with(statistic, example, name), f"{LACKING} {name}")


def _terms_beyond(design: ModelMatrix, estimand: Coefficients, rows: Columns) -> list[str]:
    """Those of the estimand's whose columns lie outside the span of the design's."""
    own = design.matrices(rows)
    theirs = ModelMatrix(estimand.formula, rows).matrices(rows)
    span = own.x[0]
    wanted = np.column_stack([theirs.x[0], (theirs.offset - own.offset)[0]])
    usable = np.isfinite(span).all(axis=1) & np.isfinite(wanted).all(axis=1)
    span, wanted = (x[usable] / np.linalg.norm(x[usable], axis=0).clip(1e-300) for x in (span, wanted))
    left_over = np.linalg.norm(wanted - span @ np.linalg.lstsq(span, wanted)[0], axis=0)
    return [name for name, size in zip([*estimand.terms, "the same offset"], left_over, strict=True) if size > 1e-7]


class _AroundFit(Scheme):
    """The model is the statistic's own, or, for any other statistic, least squares on `formula`."""

    yields: ClassVar[Yields] = "values"
    formula: str | None = None
    _model: Ols | None = None

    @property
    def draws_on_demand(self) -> bool:
        return True

    @field_validator("formula")
    @classmethod
    def _parses(cls, formula: str | None) -> str | None:
        if formula is not None:
            variables(formula)
        return formula

    @abstractmethod
    def around(self, model: RegressionFit, samples: Samples, column: str, streams: Streams, tile: Tile) -> AroundFit:
        """The samples, with the model's fitted values plus new errors in that column."""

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
            why = f"{self.kind} needs the statistic ols or nonlinear, or a `formula` of its own"
            require(setting.statistic.has_residuals, why)
        else:
            response = self._model.response
            require(response in setting.example.columns, "the left side of the scheme's formula must be a plain column")
            require(not setting.statistic.needs_counts, "added errors would spoil the counts that this statistic needs")
            _require_it_holds(self._model, setting)

    def draw(self, fit: Fit, streams: Streams, tile: Tile) -> Resamples:
        own = self._model
        name = RESPONSE if self._model is None else self._model.response
        model = cast(RegressionFit, fit if own is None else fit.remember(self, lambda: own.bind(fit.samples)))
        return self.around(model, fit.samples, name, streams, tile)


class Residual(_AroundFit):
    """The fit plus its leverage-adjusted, centred residuals, drawn with replacement."""

    def around(self, model: RegressionFit, samples: Samples, column: str, streams: Streams, tile: Tile) -> AroundFit:
        residuals = model.adjusted_residuals[tile.experiments]
        pool = residuals - residuals.mean(axis=1, keepdims=True)
        return FromPool(
            samples, tile, column, model.fitted.mean, streams, pool, np.arange(samples.n), np.ones(pool.shape)
        )


Weights = Literal["rademacher", "mammen", "webb"]
_EQUALLY_LIKELY = {
    "rademacher": np.array([-1.0, 1.0]),
    "webb": np.sqrt([3, 2, 1, 1, 2, 3]) * np.repeat([-1, 1], 3) / np.sqrt(2),
}


def wild_factors(weights: Weights, streams: Streams, span: range, count: int) -> Floats:
    """[E, B, count] with mean 0 and variance 1. Webb's (2023) six values leave enough choices for few clusters."""
    if weights == "mammen":  # (1 -+ sqrt 5) / 2, whose third moment is 1 too (Mammen 1993)
        root = np.sqrt(5)
        uniform = streams.fill(span, (count,), lambda rng, e, out: rng.random(out=out))
        return (1 - root) / 2 + root * (uniform >= (root + 1) / (2 * root))
    return from_pool(np.tile(_EQUALLY_LIKELY[weights], (len(streams), 1)), streams, span, count)


class Wild(_AroundFit):
    """The fit plus each row's own leverage-adjusted residual times a random factor; one for each cluster, if any."""

    weights: Weights = "rademacher"

    def shared_column(self, samples: Samples) -> str | None:
        return samples.design.cluster

    def usual_errors(self, samples: Samples) -> str:
        return "cluster" if samples.design.cluster else "hc3"

    def around(self, model: RegressionFit, samples: Samples, column: str, streams: Streams, tile: Tile) -> AroundFit:
        cluster = samples.design.cluster
        units = np.unique(samples.columns[cluster][0], return_inverse=True)[1] if cluster else np.arange(samples.n)
        residuals = model.adjusted_residuals[tile.experiments]
        if self.weights in _EQUALLY_LIKELY:
            pool = np.tile(_EQUALLY_LIKELY[self.weights], (len(residuals), 1))
            return FromPool(samples, tile, column, model.fitted.mean, streams, pool, units, residuals)
        factors = wild_factors(self.weights, streams, tile.span, int(units.max()) + 1)
        errors = (factors[..., units] if cluster else factors) * residuals[:, None]
        return AroundFit(samples, tile, column, model.fitted.mean, errors)
