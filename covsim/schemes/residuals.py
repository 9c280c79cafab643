"""Schemes that keep a regression's covariates and make new responses around its fit."""

from abc import abstractmethod
from typing import ClassVar, Literal

import numpy as np

from covsim import kernels
from covsim.contracts import Floats, Resamples, Samples, Scheme, Setting, Tile, require
from covsim.populations import Data
from covsim.resamples import AroundFit, gather
from covsim.statistics import Fit, Ols
from covsim.statistics.models.regression import RESPONSE, Regression, RegressionFit
from covsim.streams import Streams


class _AroundFit(Scheme):
    """The model is the statistic's own, or, for any other statistic, least squares on `formula`."""

    yields: ClassVar[Literal["rows", "weights", "values"]] = "values"
    formula: str | None = None

    @abstractmethod
    def errors(self, model: RegressionFit, streams: Streams, tile: Tile) -> Floats:
        """[E, B, n]"""

    def _own_model(self, samples: Samples) -> Ols:
        rows = Data(
            data={name: column.ravel() for name, column in samples.columns.items()},
            gaps=samples.measured,
            covariates=list(samples.columns),
        )
        return Ols(formula=self.formula or "").prepared(rows, samples)

    def check(self, setting: Setting) -> None:
        if self.formula is None:
            has_errors = isinstance(setting.statistic, Regression) and setting.statistic.additive
            require(has_errors, f"{self.kind} needs the statistic ols or nonlinear, or a `formula` of its own")
        else:
            response = self._own_model(setting.example).response
            require(response in setting.example.columns, "the left side of the scheme's formula must be a plain column")
            require(not setting.statistic.needs_counts, "added errors would spoil the counts that this statistic needs")

    def draw(self, fit: Fit, streams: Streams, tile: Tile) -> Resamples:
        model, name = fit, RESPONSE
        if self.formula is not None:
            statistic = fit.remember((self, "statistic"), lambda: self._own_model(fit.samples))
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
