"""What a method may know about a batch of experiments. Each part is computed on first use."""

from functools import cached_property
from typing import Any

import numpy as np

from covsim import kernels
from covsim.bootstrap import ranks
from covsim.bootstrap.loop import Bootstrap, Request
from covsim.contracts import Floats, Samples
from covsim.contracts.fit import Fit, Inner


class Evidence:
    """About the samples alone, or also their first `B` resamples under one scheme.

    Evidence for several B shares one `cache`; ask for the largest first, and the rest are prefixes.
    """

    def __init__(
        self,
        fit: Fit,
        bootstrap: Bootstrap | None = None,
        B: int | None = None,
        true_se: float | None = None,
        cache: dict[Request, Floats] | None = None,
    ) -> None:
        self.fit, self._bootstrap, self._B, self.true_se = fit, bootstrap, B, true_se
        self._cache = {} if cache is None else cache
        self._shares: dict[Request, Floats] = {}
        self.estimate = np.ascontiguousarray(fit.estimate)
        self.rounding = np.ascontiguousarray(np.where(np.isfinite(fit.rounding), fit.rounding, 0))

    @property
    def samples(self) -> Samples:
        return self.fit.samples

    @property
    def bootstrap(self) -> Bootstrap:
        assert self._bootstrap, "this method must declare that it uses a scheme"
        return self._bootstrap

    @property
    def B(self) -> int:
        assert self._B, "this method must declare that it uses B"
        return self._B

    def _computed(self, request: Request, count: int) -> Floats:
        if request not in self._cache or self._cache[request].shape[-1] < count:
            self._cache[request] = self._finished(request, self.bootstrap.compute(request, count))
        return np.ascontiguousarray(self._cache[request][..., :count])

    def _finished(self, request: Request, values: Floats) -> Floats:
        if request.what in ("se", "inner_se"):
            return np.where(values <= self.rounding[..., None], 0, values)
        if request.what == "replicates":
            kernels.reductions.snap_ties(*self._rows(values))
            if (factor := self.bootstrap.scheme.rescale(self.samples.n)) != 1:
                return self.estimate[..., None] + factor * (values - self.estimate[..., None])
        return values

    def _rows(self, values: Floats) -> tuple[Floats, Floats, Floats]:
        return values.reshape(-1, values.shape[-1]), self.estimate.ravel(), self.rounding.ravel()

    @cached_property
    def se(self) -> Floats:
        """[E, K] the analytic standard error."""
        return self.se_of(None)

    def se_of(self, errors: str | None) -> Floats:
        se = self.fit.with_errors(errors).se
        return np.where(se <= self.rounding, 0, se)

    @cached_property
    def replicates(self) -> Floats:
        """[E, K, B] in drawn order. A tie with the estimate equals it exactly; NaN is undefined."""
        return self._computed(Request("replicates"), self.B)

    @cached_property
    def truths(self) -> Floats:
        """[E, K, B] what each resample was drawn from, under a scheme that draws a model's effects anew."""
        return self._computed(Request("truths"), self.B)

    @cached_property
    def ordered(self) -> Floats:
        """[E, K, B] sorted, with the undefined ones last."""
        return np.sort(self.replicates, axis=-1)

    @cached_property
    def tally(self) -> Floats:
        """[3, E, K] how many replicates lie below, at and above the estimate."""
        return kernels.reductions.tally(*self._rows(self.ordered)).reshape(3, *self.estimate.shape)

    @cached_property
    def defined(self) -> Floats:
        return self.tally.sum(axis=0)

    @cached_property
    def _moments(self) -> Floats:
        ordered, estimate, _ = self._rows(self.ordered)
        moments = kernels.reductions.bias_and_variance(ordered, self.defined.ravel(), estimate)
        return moments.reshape(2, *self.estimate.shape)

    @property
    def bootstrap_bias(self) -> Floats:
        return self._moments[0]

    @cached_property
    def bootstrap_se(self) -> Floats:
        return np.sqrt(self._moments[1])

    @cached_property
    def constant(self) -> Any:
        """[E, K] whether all defined replicates are equal."""
        least, most = self.quantile(np.array([0.0, 1.0])[:, None, None], "linear")
        return (least == most) | (most - least <= self.rounding)

    def quantile(self, p: Any, rule: ranks.QuantileRule) -> Floats:
        return ranks.quantile(self.ordered, self.defined, p, rule)

    @property
    def has_analytic_se(self) -> bool:
        """Whether the statistic's own standard error suits the scheme."""
        return self.fit.statistic.has_se and self.fit.statistic.se_suits(self.bootstrap.scheme, self.samples)

    def standard_errors(self, inner: int | None, errors: str | None = None) -> tuple[Floats, Floats]:
        """The estimate's [E, K] and each replicate's [E, K, B]: analytic, or from `inner` resamples."""
        if inner is None:
            errors = errors or self.bootstrap.scheme.usual_errors(self.samples)
            return self.se_of(errors), self._computed(Request("se", errors=errors), self.B)
        return self.bootstrap_se, self._computed(Request("inner_se", Inner(inner, 0.0, 0)), self.B)

    def inner_shares(self, inner: Inner) -> Floats:
        """[E, K, B] the share of each resample's inner replicates below the estimate."""
        request = Request("inner_shares", inner)
        if request not in self._shares:  # not in the shared cache: only the tails for this B are exact
            self._shares[request] = self.bootstrap.compute(request, self.B)
        return self._shares[request].copy()

    def of_resamples(self, picked: Any) -> "Evidence":
        """What is known so far, had only the `picked` resamples been drawn."""
        cache = {request: x if request.what == "jackknife" else x[..., picked] for request, x in self._cache.items()}
        other = Evidence(self.fit, self._bootstrap, len(picked), self.true_se, cache)
        other._shares = {request: shares[..., picked] for request, shares in self._shares.items()}
        return other

    @cached_property
    def jackknife(self) -> Floats:
        """[E, K, units] the statistic without each of the things that the scheme resamples."""
        return self._computed(Request("jackknife"), self.bootstrap.jackknife_units)
