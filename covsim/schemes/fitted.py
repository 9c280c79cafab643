"""Schemes that draw new values from a distribution fitted to the sample."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar, Literal, cast

import numpy as np
from pydantic import Field
from scipy import special

from covsim import kernels
from covsim.contracts import Fit, Floats, Mask, Resamples, Samples, Scheme, Setting, Statistic, Tile, Yields, require
from covsim.resamples import Replaced
from covsim.statistics.mixed import MixedFit
from covsim.streams import Streams


def pairs_with(statistic: Statistic, sample: Samples, column: str) -> bool:
    """Whether the statistic sets this column against others: then shuffling it changes the estimate."""
    shuffled = np.random.default_rng(0).permuted(sample.columns[column], axis=1)
    changed = statistic.compute(replace(sample, columns=sample.columns | {column: shuffled}))
    return not np.allclose(changed, statistic.compute(sample), rtol=1e-7, atol=0, equal_nan=True)


class _Fitted(Scheme):
    """Replaces the measured columns, with one fit for each group."""

    yields: ClassVar[Yields] = "values"
    independent_rows: ClassVar[bool] = True

    @abstractmethod
    def values(self, x: Floats, streams: Streams, span: range) -> Floats:
        """[E, B, C, m] new values for [E, C, m] old ones."""

    def check(self, setting: Setting) -> None:
        example = setting.example
        for name in sorted(example.columns.keys() - {*example.measured, example.design.group}):
            why = f"{self.kind} would part the numbers from their labels in {name!r}; name that column in `group`"
            require(not pairs_with(setting.statistic, example, name), why)

    def shared_column(self, samples: Samples) -> str | None:
        return samples.design.group

    def draw(self, fit: Fit, streams: Streams, tile: Tile) -> Resamples:
        samples = fit.samples[tile.experiments]
        x = np.stack([samples.columns[name] for name in samples.measured], axis=1)
        if samples.design.group is None:
            drawn = self.values(x, streams, tile.span)
        else:
            labels = samples.columns[samples.design.group][0]
            drawn = np.empty((len(x), len(tile.span), *x.shape[1:]))
            for number, label in enumerate(np.unique(labels)):
                rows = labels == label
                drawn[..., rows] = self.values(x[..., rows], streams.child(f"group {number}"), tile.span)
        return Replaced(fit.samples, tile, {name: drawn[:, :, c] for c, name in enumerate(samples.measured)})


def _standard(x: Floats, streams: Streams, span: range, normal: bool) -> Floats:
    drawn = kernels.variates.standard(streams.words, normal, x[0].size, span.start, span.stop)
    return drawn.reshape(len(x), -1, *x.shape[1:])


def _noise_like(x: Floats, streams: Streams, span: range, size: float = 1.0) -> Floats:
    """Normal noise with the covariance of x (divisor m), times `size` squared."""
    noise = _standard(x, streams, span, normal=True)
    sd = x.std(axis=-1, keepdims=True)
    if x.shape[1] > 1:
        # Through the correlations, so that a column's units do not change what is drawn.
        scaled = np.nan_to_num((x - x.mean(axis=-1, keepdims=True)) / sd)
        variances, axes = np.linalg.eigh(scaled @ scaled.swapaxes(1, 2) / x.shape[-1])
        noise = (axes * np.sqrt(np.maximum(variances, 0))[:, None] @ axes.swapaxes(1, 2))[:, None] @ noise
    noise *= size * sd[:, None]
    return noise


def _normal(x: Floats, streams: Streams, span: range) -> Floats:
    if x.shape[1] == 1:
        sd, mean = x[:, 0].std(axis=-1), x[:, 0].mean(axis=-1)
        return kernels.variates.standard(streams.words, True, x.shape[-1], span.start, span.stop, sd, mean)[:, :, None]
    drawn = _noise_like(x, streams, span)
    drawn += x.mean(axis=-1, keepdims=True)[:, None]
    return drawn


def _lognormal(x: Floats, streams: Streams, span: range) -> Floats:
    drawn = _normal(np.log(x), streams, span)
    return np.exp(drawn, out=drawn)


def _exponential(x: Floats, streams: Streams, span: range) -> Floats:
    drawn = _standard(x, streams, span, normal=False)
    drawn *= x.mean(axis=-1, keepdims=True)[:, None]
    return drawn


def gamma_shape(x: Floats) -> Floats:
    """The maximum-likelihood shape, by Newton's method on its logarithm."""
    gap = np.maximum(-np.log(x / x.mean(axis=-1, keepdims=True)).mean(axis=-1), 1e-10)
    shape = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
    for _ in range(4):
        step = (np.log(shape) - special.digamma(shape) - gap) / (1 - shape * special.zeta(2, shape))
        shape *= np.exp(-step)
    return shape


def _gamma(x: Floats, streams: Streams, span: range) -> Floats:
    shape = gamma_shape(x)[:, 0]
    drawn = streams.fill(span, x.shape[1:], lambda rng, e, out: rng.standard_gamma(shape[e], out=out))
    drawn *= (x.mean(axis=-1)[:, 0] / shape)[:, None, None, None]
    return drawn


def _poisson(x: Floats, streams: Streams, span: range) -> Floats:
    mean = x.mean(axis=(1, 2))
    return streams.fill(span, x.shape[1:], lambda rng, e, out: np.copyto(out, rng.poisson(mean[e], out.shape)))


def _bernoulli(x: Floats, streams: Streams, span: range) -> Floats:
    drawn = streams.fill(span, x.shape[1:], lambda rng, e, out: rng.random(out=out))
    return np.less(drawn, x.mean(axis=-1, keepdims=True)[:, None], out=drawn)


# For each family: how to fit it and draw, and which values it can have produced.
_FAMILIES: dict[str, tuple[Callable[[Floats, Streams, range], Floats], Callable[[Floats], Mask]]] = {
    "normal": (_normal, np.isfinite),
    "lognormal": (_lognormal, lambda x: x > 0),
    "exponential": (_exponential, lambda x: x >= 0),
    "gamma": (_gamma, lambda x: x > 0),
    "poisson": (_poisson, lambda x: (x >= 0) & (x == np.rint(x))),
    "bernoulli": (_bernoulli, lambda x: (x == 0) | (x == 1)),
}


class Parametric(_Fitted):
    """Fits `family` by maximum likelihood and draws from the fit; for a regression, draws from its own model."""

    family: Literal["normal", "lognormal", "exponential", "gamma", "poisson", "bernoulli"] = "normal"

    def draw(self, fit: Fit, streams: Streams, tile: Tile) -> Resamples:
        return fit.simulated(streams, tile) if fit.statistic.has_model else super().draw(fit, streams, tile)

    def check(self, setting: Setting) -> None:
        if setting.statistic.has_model:
            require(self.family == "normal", "a regression draws from its own model, so `family` does not apply")
            return
        super().check(setting)
        names, possible = setting.example.measured, _FAMILIES[self.family][1]
        joint = self.family in ("normal", "lognormal")
        require(joint or len(names) == 1, f"the {self.family} family is for one column")
        counts = self.family == "bernoulli" or not setting.statistic.needs_counts
        require(counts, f"this statistic needs zeros and ones, which the {self.family} family does not give")
        fits = all(possible(setting.example.columns[name]).all() for name in names)
        require(fits, f"the {self.family} family cannot have produced these values")

    def values(self, x: Floats, streams: Streams, span: range) -> Floats:
        draw, possible = _FAMILIES[self.family]
        fits = np.asarray(possible(x).all(axis=(1, 2)))
        drawn = draw(np.where(fits[:, None, None], x, 1.0), streams, span)
        drawn[~fits] = np.nan
        return drawn


class WithDrawnSd(Parametric):
    """For a mixed model: each resample first draws the groups' sd from its profile likelihood."""

    def draw(self, fit: Fit, streams: Streams, tile: Tile) -> Resamples:
        return cast(MixedFit, fit).simulated(streams, tile, draws_sd=True)


class Smoothed(_Fitted):
    """Rows with replacement plus normal noise, shrunk to keep the variance (Silverman 1986).

    `bandwidth` is in standard deviations; by default 1.06 n^(-1/5).
    """

    bandwidth: float | None = Field(None, ge=0)

    def check(self, setting: Setting) -> None:
        require(not setting.statistic.needs_counts, "noise would spoil the counts that this statistic needs")
        super().check(setting)

    def values(self, x: Floats, streams: Streams, span: range) -> Floats:
        m, mean = x.shape[-1], x.mean(axis=-1, keepdims=True)
        bandwidth = 1.06 * m**-0.2 if self.bandwidth is None else self.bandwidth
        shrink = 1 / np.hypot(1, bandwidth)
        drawn = _noise_like(x, streams.child("noise"), span, bandwidth * shrink)
        rows = np.ascontiguousarray(kernels.draws.indices(streams.words, m, m, span.start, span.stop))
        for c in range(x.shape[1]):
            drawn[:, :, c] += kernels.reductions.gather(mean[:, c] + shrink * (x[:, c] - mean[:, c]), rows)
        return drawn
