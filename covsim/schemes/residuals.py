"""Schemes that keep a regression's covariates and make new responses around its fit."""

from abc import abstractmethod
from typing import ClassVar, Literal, Self, cast

import numpy as np
from pydantic import field_validator

from covsim import kernels
from covsim.contracts import Columns, Fit, Floats, Resamples, Samples, Scheme, Setting, Tile, Yields, require
from covsim.contracts.estimands import Coefficients
from covsim.models.formula import ModelMatrix, variables
from covsim.populations.specimen import specimen
from covsim.resamples import RESPONSE, AroundFit, gather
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

    @field_validator("formula")
    @classmethod
    def _parses(cls, formula: str | None) -> str | None:
        if formula is not None:
            variables(formula)
        return formula

    @abstractmethod
    def errors(self, model: RegressionFit, streams: Streams, tile: Tile) -> Floats:
        """[E, B, n] what is added to the fitted values."""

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
        return AroundFit(fit.samples, tile, name, model.fitted.mean, self.errors(model, streams, tile))


class Residual(_AroundFit):
    """The fit plus its leverage-adjusted, centred residuals, drawn with replacement."""

    def errors(self, model: RegressionFit, streams: Streams, tile: Tile) -> Floats:
        residuals = model.adjusted_residuals[tile.experiments]
        n = model.samples.n
        drawn = kernels.draws.indices(streams.words, n, n, tile.span.start, tile.span.stop)
        return gather(residuals - residuals.mean(axis=1, keepdims=True), np.ascontiguousarray(drawn))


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
    values = _EQUALLY_LIKELY[weights]
    drawn = np.ascontiguousarray(kernels.draws.indices(streams.words, len(values), count, span.start, span.stop))
    return gather(np.tile(values, (len(drawn), 1)), drawn)


class Wild(_AroundFit):
    """The fit plus each row's own leverage-adjusted residual times a random factor; one for each cluster, if any."""

    weights: Weights = "rademacher"

    def shared_column(self, samples: Samples) -> str | None:
        return samples.design.cluster

    def usual_errors(self, samples: Samples) -> str:
        return "cluster" if samples.design.cluster else "hc3"

    def errors(self, model: RegressionFit, streams: Streams, tile: Tile) -> Floats:
        cluster, span = model.samples.design.cluster, tile.span
        membership = None if cluster is None else np.unique(model.samples.columns[cluster][0], return_inverse=True)[1]
        count = model.samples.n if membership is None else int(membership.max()) + 1
        factors = wild_factors(self.weights, streams, span, count)
        factors = factors if membership is None else factors[..., membership]
        return np.multiply(factors, model.adjusted_residuals[tile.experiments, None], out=factors)
