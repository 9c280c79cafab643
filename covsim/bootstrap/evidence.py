"""The evidence that methods are given."""

from functools import cached_property

import numpy as np

from covsim import kernels
from covsim.bootstrap import ranks
from covsim.bootstrap.loop import Bootstrap, Request, Sharing, in_turn
from covsim.contracts import Evidence, Fit, Floats, Inner, Mask, Numbers, QuantileRule, Real, Scheme
from covsim.errors import RunError

UNDECLARED = "A method that reads the resamples must say so, with `uses_replicates = True` in its class."


class LazyEvidence(Evidence):
    """About a fit's samples alone, or also about their first `B` resamples under `scheme`.

    `sharing` may hand the resamples to workers.
    """

    def __init__(
        self,
        fit: Fit,
        scheme: Scheme | None = None,
        B: int | None = None,
        true_se: float | None = None,
        sharing: Sharing = in_turn,
    ) -> None:
        self.fit = fit
        self.samples = fit.samples
        self.true_se = true_se
        self.estimate = np.ascontiguousarray(fit.estimate)
        self.rounding = np.ascontiguousarray(np.where(np.isfinite(fit.rounding), fit.rounding, 0))
        self._bootstrap = Bootstrap(fit, scheme, sharing) if scheme else None
        self._B = B
        self._gives_copies = False
        self._computed: dict[Request, Floats] = {}
        self._shares: dict[Inner, Floats] = {}  # apart from the rest, since only the tails for this B are exact

    def of_first(self, B: int | None) -> LazyEvidence:
        """For the first B resamples. What either computes, both have; so ask for the largest B first."""
        return self if B == self._B else self._variant(B, self._computed)

    def of_resamples(self, picked: Numbers) -> LazyEvidence:
        """What is known so far, had only the `picked` resamples been drawn."""
        computed = {
            request: values if request.what == "jackknife" else values[..., picked]
            for request, values in self._computed.items()
        }
        variant = self._variant(len(picked), computed)
        variant._shares = {inner: shares[..., picked] for inner, shares in self._shares.items()}
        return variant

    def isolated(self) -> LazyEvidence:
        """With copies of all its arrays, for a user's class that may write to them. The work is still shared."""
        variant = self._variant(self._B, self._computed)
        variant._shares = self._shares
        variant._gives_copies = True
        variant.samples = self.samples.copied()
        variant.estimate = self.estimate.copy()
        return variant

    def _variant(self, B: int | None, computed: dict[Request, Floats]) -> LazyEvidence:
        variant = LazyEvidence(self.fit, B=B, true_se=self.true_se)
        variant._bootstrap = self._bootstrap
        variant._computed = computed
        return variant

    @property
    def bootstrap(self) -> Bootstrap:
        """The loop over its resamples."""
        if self._bootstrap is None:
            raise RunError(UNDECLARED)
        return self._bootstrap

    @property
    def scheme(self) -> Scheme:
        return self.bootstrap.scheme

    @property
    def B(self) -> int:
        if self._B is None:
            raise RunError(UNDECLARED)
        return self._B

    def _values(self, request: Request, count: int) -> Floats:
        if request not in self._computed or self._computed[request].shape[-1] < count:
            self._computed[request] = self._tidied(request, self.bootstrap.compute(request, count))
        values = self._computed[request][..., :count]
        return values.copy() if self._gives_copies else np.ascontiguousarray(values)

    def _tidied(self, request: Request, values: Floats) -> Floats:
        """With rounding errors taken out, and replicates on the scale of the estimate's error."""
        estimate = np.ascontiguousarray(self.fit.estimate)  # and not the copy that a user's class may have changed
        if request.what in ("se", "inner_se"):
            return np.where(values <= self.rounding[..., None], 0, values)
        if request.what == "replicates":
            kernels.reductions.snap_ties(values.reshape(-1, values.shape[-1]), estimate.ravel(), self.rounding.ravel())
            factor = self.scheme.rescale(self.samples.n)
            if factor != 1:
                return estimate[..., None] + factor * (values - estimate[..., None])
        return values

    def _for_kernels(self, values: Floats) -> tuple[Floats, Floats, Floats]:
        """The values, the estimate and its rounding, with one row for each experiment and term."""
        return values.reshape(-1, values.shape[-1]), self.estimate.ravel(), self.rounding.ravel()

    @cached_property
    def se(self) -> Floats:
        return self.se_of(None)

    def se_of(self, errors: str | None) -> Floats:
        se = self.fit.with_errors(errors).se
        return np.where(se <= self.rounding, 0, se)

    @cached_property
    def replicates(self) -> Floats:
        return self._values(Request("replicates"), self.B)

    @cached_property
    def truths(self) -> Floats:
        return self._values(Request("truths"), self.B)

    @cached_property
    def ordered(self) -> Floats:
        """[E, K, B] the replicates sorted, with the undefined ones last."""
        return np.sort(self.replicates, axis=-1)

    @cached_property
    def tally(self) -> Floats:
        return kernels.reductions.tally(*self._for_kernels(self.ordered)).reshape(3, *self.estimate.shape)

    @cached_property
    def defined(self) -> Floats:
        return self.tally.sum(axis=0)

    def quantile(self, p: Real, rule: QuantileRule) -> Floats:
        return ranks.quantile(self.ordered, self.defined, p, rule)

    @cached_property
    def constant(self) -> Mask:
        least, most = self.quantile(np.array([0.0, 1.0])[:, None, None], "linear")
        return (least == most) | (most - least <= self.rounding)

    @cached_property
    def _bias_and_variance(self) -> Floats:
        ordered, estimate, _ = self._for_kernels(self.ordered)
        moments = kernels.reductions.bias_and_variance(ordered, self.defined.ravel(), estimate)
        return moments.reshape(2, *self.estimate.shape)

    @property
    def bootstrap_bias(self) -> Floats:
        return self._bias_and_variance[0]

    @cached_property
    def bootstrap_se(self) -> Floats:
        return np.sqrt(self._bias_and_variance[1])

    @cached_property
    def jackknife(self) -> Floats:
        return self._values(Request("jackknife"), self.bootstrap.jackknife_units)

    def standard_errors(self, inner: int | None, errors: str | None = None) -> tuple[Floats, Floats]:
        if inner is None:
            errors = errors or self.scheme.usual_errors(self.samples)
            return self.se_of(errors), self._values(Request("se", errors=errors), self.B)
        return self.bootstrap_se, self._values(Request("inner_se", Inner(inner, 0.0, 0)), self.B)

    def inner_shares(self, inner: Inner) -> Floats:
        if inner not in self._shares:
            self._shares[inner] = self.bootstrap.compute(Request("inner_shares", inner), self.B)
        return self._shares[inner].copy()
