"""What a method may know."""

from abc import ABC, abstractmethod
from typing import Literal

from covsim.contracts.arrays import Floats, Mask, Real
from covsim.contracts.fit import Fit, Inner
from covsim.contracts.samples import Samples
from covsim.contracts.scheme import Scheme

QuantileRule = Literal[
    "weibull",
    "linear",
    "median_unbiased",
    "normal_unbiased",
    "hazen",
    "interpolated_inverted_cdf",
    "inverted_cdf",
    "averaged_inverted_cdf",
    "closest_observation",
    "lower",
    "higher",
    "midpoint",
    "nearest",
]


class Evidence(ABC):
    """A batch of experiments, as a method sees it. Each part is computed on first use, and shared by all methods.

    The parts from `scheme` on are for a method that `uses_replicates`.

    Attributes
    ----------
    fit
        The statistic on these samples.
    samples
        Their columns, each [E, n], with a random stream for each experiment.
    estimate
        [E, K] the statistic's value.
    rounding
        [E, K] differences in the statistic that are this small are ties.
    true_se
        The estimate's true standard error, where the population knows it.
    """

    fit: Fit
    samples: Samples
    estimate: Floats
    rounding: Floats
    true_se: float | None

    @property
    @abstractmethod
    def se(self) -> Floats:
        """[E, K] the analytic standard error, where the statistic `has_se`."""

    @abstractmethod
    def se_of(self, errors: str | None) -> Floats:
        """[E, K] the same, of one of the statistic's `error_kinds`."""

    @property
    @abstractmethod
    def scheme(self) -> Scheme:
        """How the samples are resampled."""

    @property
    @abstractmethod
    def B(self) -> int:
        """The number of resamples."""

    @property
    @abstractmethod
    def replicates(self) -> Floats:
        """[E, K, B] in drawn order. A tie with the estimate equals it exactly; NaN is undefined."""

    @property
    @abstractmethod
    def truths(self) -> Floats:
        """[E, K, B] what each resample was drawn from, under a scheme that draws a model's effects anew."""

    @property
    @abstractmethod
    def tally(self) -> Floats:
        """[3, E, K] how many replicates lie below, at and above the estimate."""

    @property
    @abstractmethod
    def defined(self) -> Floats:
        """[E, K] how many replicates are not NaN."""

    @abstractmethod
    def quantile(self, p: Real, rule: QuantileRule) -> Floats:
        """Quantiles of the defined replicates; p broadcasts against [E, K]."""

    @property
    @abstractmethod
    def constant(self) -> Mask:
        """[E, K] whether all defined replicates are equal."""

    @property
    @abstractmethod
    def bootstrap_bias(self) -> Floats:
        """[E, K] the replicates' mean, less the estimate."""

    @property
    @abstractmethod
    def bootstrap_se(self) -> Floats:
        """[E, K] the replicates' standard deviation."""

    @property
    @abstractmethod
    def jackknife(self) -> Floats:
        """[E, K, units] the statistic without each of the things that the scheme resamples."""

    @abstractmethod
    def standard_errors(self, inner: int | None, errors: str | None = None) -> tuple[Floats, Floats]:
        """The estimate's [E, K] and each replicate's [E, K, B]: analytic, or from `inner` resamples."""

    @abstractmethod
    def inner_shares(self, inner: Inner) -> Floats:
        """[E, K, B] the share of each resample's inner replicates that lie below the estimate."""

    @property
    def has_analytic_se(self) -> bool:
        """Whether the statistic has a standard error of its own that suits the scheme."""
        statistic = self.fit.statistic
        return statistic.has_se and statistic.se_suits(self.scheme, self.samples)
