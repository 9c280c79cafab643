"""Populations whose rows have several columns, or depend on each other."""

from typing import ClassVar, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator
lazy from scipy.signal import lfilter

from covsim.contracts import Columns, Design, Law, Population, Setting, Statistic, Truth, require
from covsim.contracts.estimands import PearsonCorrelation, RankCorrelation
from covsim.populations.distributions import Normal, OneColumn

MOST_IN_GROUP = 5 * 10**6


class BivariateNormal(Population):
    """Columns `x` and `y`: normal with sd 1 and correlation `rho`."""

    rho: float = Field(0.5, gt=-1, lt=1)
    mean_x: float = 0
    mean_y: float = 0

    def draw(self, rng: np.random.Generator, experiments: int, n: int) -> Columns:
        x, noise = rng.standard_normal((2, experiments, n))
        return {"x": self.mean_x + x, "y": self.mean_y + self.rho * x + np.sqrt(1 - self.rho**2) * noise}

    def law(self, column: str) -> Law:
        return Normal(mean=self.mean_x if column == "x" else self.mean_y).marginal

    def known(self, statistic: Statistic) -> Truth | None:
        estimand = statistic.estimand
        if not isinstance(estimand, PearsonCorrelation | RankCorrelation):
            return None
        if len(set(estimand.columns)) == 1:
            return Truth(np.ones(1))
        is_of_ranks = isinstance(estimand, RankCorrelation)
        return Truth(np.array([6 / np.pi * np.arcsin(self.rho / 2) if is_of_ranks else self.rho]))


class Grouped(Population):
    """A population whose samples hold fixed numbers from each of its groups."""

    def groups(self, column: str, n: int) -> dict[str, tuple[Law, float]] | None:
        """For each group, the law of `column` and the variance of its sample mean; None if they are not known."""
        raise NotImplementedError


class TwoGroups(Grouped):
    """Columns `x` and `group`: a `share` of the n rows from `second`, the rest from `first`.

    With `n_first` and `n_second` the groups have those sizes, and the study's n does not apply.
    """

    first: OneColumn = Field(default_factory=Normal)
    second: OneColumn = Field(default_factory=Normal)
    share: float = Field(0.5, gt=0, lt=1)
    n_first: int | None = Field(None, ge=2, le=MOST_IN_GROUP)
    n_second: int | None = Field(None, ge=2, le=MOST_IN_GROUP)

    @model_validator(mode="after")
    def _has_both_sizes_or_neither(self) -> Self:
        if (self.n_first is None) != (self.n_second is None):
            raise ValueError("give both n_first and n_second, or neither")
        return self

    @property
    def sets_its_size(self) -> bool:
        return self.n_first is not None

    @property
    def own_n(self) -> int | None:
        return self.n_first + self.n_second if self.n_first and self.n_second else None

    @property
    def design(self) -> Design:
        return Design(group="group")

    @property
    def is_user_code(self) -> bool:
        return self.first.is_user_code or self.second.is_user_code

    @property
    def outgrew_its_truth(self) -> bool:
        return super().outgrew_its_truth or self.first.outgrew_its_truth or self.second.outgrew_its_truth

    @property
    def revision(self) -> int:
        return self.first.revision + self.second.revision

    def _sizes(self, n: int) -> tuple[int, int]:
        share = self.n_second / self.own_n if self.n_second and self.own_n else self.share
        second = min(max(round(share * n), 1), n - 1)
        return n - second, second

    def check(self, setting: Setting) -> None:
        require(min(self._sizes(setting.example.n)) >= 2, "each group needs at least 2 rows")

    def draw(self, rng: np.random.Generator, experiments: int, n: int) -> Columns:
        sizes = self._sizes(n)
        x = [self.first.draw(rng, experiments, sizes[0]), self.second.draw(rng, experiments, sizes[1])]
        group = np.broadcast_to(np.repeat(["first", "second"], sizes), (experiments, n))
        return {"x": np.hstack([part["x"] for part in x]), "group": group}

    def groups(self, column: str, n: int) -> dict[str, tuple[Law, float]] | None:
        if self.first.law(column) is None or self.second.law(column) is None:
            return None
        arms = zip(("first", "second"), (self.first, self.second), self._sizes(n), strict=True)
        return {name: (arm.marginal, arm.marginal.variance / size) for name, arm, size in arms}


class _DependentNormal(Population):
    independent_rows: ClassVar[bool] = False
    mean: float = 0

    def law(self, column: str) -> Law | None:
        return Normal(mean=self.mean).marginal if column == "x" else None


class Clustered(_DependentNormal):
    """Columns `x` and `cluster`: normal with sd 1, correlated by `icc` within clusters of `size` rows."""

    size: PositiveInt = 5
    icc: float = Field(0.3, ge=0, le=1)

    @property
    def design(self) -> Design:
        return Design(cluster="cluster")

    def draw(self, rng: np.random.Generator, experiments: int, n: int) -> Columns:
        cluster = np.arange(n) // self.size
        shared = rng.standard_normal((experiments, cluster[-1] + 1))[:, cluster]
        x = np.sqrt(self.icc) * shared + np.sqrt(1 - self.icc) * rng.standard_normal((experiments, n))
        return {"x": self.mean + x, "cluster": np.broadcast_to(cluster.astype(float), x.shape)}

    def variance_of_mean(self, column: str, n: int) -> float | None:
        if column != "x":
            return None
        whole, rest = divmod(n, self.size)
        return (self.icc * (whole * self.size**2 + rest**2) + (1 - self.icc) * n) / n**2


class Ar1(_DependentNormal):
    """A stationary normal series with sd 1 whose neighbours are correlated by `phi`."""

    phi: float = Field(0.5, gt=-1, lt=1)

    def draw(self, rng: np.random.Generator, experiments: int, n: int) -> Columns:
        shocks = rng.standard_normal((experiments, n))
        shocks[:, 1:] *= np.sqrt(1 - self.phi**2)
        return {"x": self.mean + lfilter([1], [1, -self.phi], shocks)}

    def variance_of_mean(self, column: str, n: int) -> float:
        lags = np.arange(1, n)
        return float(n + 2 * np.sum((n - lags) * self.phi**lags)) / n**2
