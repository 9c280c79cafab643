"""Schemes that draw or weight the sample's own rows."""

from functools import reduce
from typing import ClassVar, Self

import numpy as np
from pydantic import Field

from covsim import kernels
from covsim.contracts import Column, Fit, Numbers, Resamples, Samples, Scheme, Setting, Tile, Yields, require
from covsim.resamples import Clustering, Clusters, Dirichlet, Drawn, LeaveOneOut, Rows, Uniform, WithinStrata
from covsim.statistics.counting import Ranking
from covsim.streams import Streams


def require_column(name: str | None, samples: Samples, scheme: str) -> None:
    """Skip unless the samples have the column that holds the scheme's strata or clusters."""
    require(name, f"there are no {scheme}; name their column in `by`")
    require(name in samples.columns, f"there is no column {name!r}; the columns are {', '.join(samples.columns)}")


def require_no_groups(setting: Setting, kind: str) -> None:
    """Skip a scheme that knows nothing of groups, where the samples have some."""
    require(setting.example.design.group is None, f"{kind} would mix the groups")


def _codes(labels: Column) -> Numbers:
    """Whole numbers that sort as the labels do; a batch whose experiments share them is coded once."""
    shared = labels.strides[0] == 0
    codes = np.unique(labels[:1] if shared else labels, return_inverse=True)[1]
    return np.broadcast_to(codes, labels.shape)


def _combined(codes: list[Numbers]) -> Numbers | None:
    """One code for each combination."""
    return reduce(lambda outer, inner: outer * (inner.max() + 1) + inner, codes) if codes else None


class Case(Scheme):
    """Rows with replacement; each group on its own, where the sample has groups."""

    has_jackknife: ClassVar[bool] = True
    independent_rows: ClassVar[bool] = True

    def strata_columns(self, samples: Samples) -> list[str]:
        """The columns within whose values rows are drawn."""
        return [samples.design.group] if samples.design.group else []

    def strata(self, samples: Samples) -> Numbers | None:
        return _combined([_codes(samples.columns[name]) for name in self.strata_columns(samples)])

    def draw(self, fit: Fit, streams: Streams, tile: Tile) -> Resamples:
        return _with_replacement(self, fit, fit.samples, streams, tile)

    def leave_out(self, fit: Fit, tile: Tile) -> Resamples:
        return LeaveOneOut(fit.samples, tile)


def _with_replacement(scheme: Scheme, fit: Fit, units: Samples, streams: Streams, tile: Tile) -> Rows:
    layout = fit.remember(scheme, lambda: _layout(scheme.strata(fit.samples)))
    return WithinStrata(units, tile, streams, *layout) if layout else Uniform(units, tile, streams, units.n)


def _layout(strata: Numbers | None) -> Ranking | None:
    """The rows stratum by stratum, and for each place where its stratum ends."""
    return None if strata is None else Ranking.of(strata)


class Stratified(Case):
    """Rows with replacement within each value of the column `by`; by default, the population's strata."""

    keeps_strata: ClassVar[bool] = True
    independent_rows: ClassVar[bool] = False
    by: str | None = None

    def check(self, setting: Setting) -> None:
        design = setting.example.design
        require_column(self.by or design.strata or design.group, setting.example, "strata")

    def strata_columns(self, samples: Samples) -> list[str]:
        return list(dict.fromkeys(filter(None, (samples.design.group, self.by or samples.design.strata))))


class Cluster(Scheme):
    """Whole clusters with replacement: the values of the column `by`; by default, the population's.

    Where each cluster lies within one group or stratum, as in a cluster-randomised trial, they are drawn within those.
    """

    has_jackknife: ClassVar[bool] = True
    for_dependent_rows: ClassVar[bool] = True
    by: str | None = None

    def prepared(self, setting: Setting) -> Self:
        if self.by or setting.example.design.cluster:
            return self
        return self.model_copy(update={"by": setting.statistic.cluster_column})

    def check(self, setting: Setting) -> None:
        require_column(self.by or setting.example.design.cluster, setting.example, "clusters")
        require(self.units(setting.example) >= 2, "there must be at least 2 clusters")
        if (strata := self.strata(setting.example)) is not None:
            least = np.unique(strata[0], return_counts=True)[1].min()
            require(least >= 2, "each group or stratum needs at least 2 clusters, or its variation cannot be seen")

    def shared_column(self, samples: Samples) -> str:
        return self.by or samples.design.cluster or ""

    def units(self, samples: Samples) -> int:
        return len(np.unique(samples.columns[self.shared_column(samples)][0]))

    def strata(self, samples: Samples) -> Numbers | None:
        column, codes = self.shared_column(samples), []
        for name in (samples.design.group, samples.design.strata):
            if name and name != column:
                _, firsts, membership = np.unique(samples.columns[column][0], return_index=True, return_inverse=True)
                labels = _codes(samples.columns[name])
                is_nested = (labels == labels[:, firsts[membership]]).all(axis=1)
                codes.append(np.where(is_nested[:, None], labels[:, firsts], 0))
        return _combined(codes)

    def _clustering(self, fit: Fit) -> Clustering:
        return fit.remember((self, "clustering"), lambda: Clustering(fit.samples, self.shared_column(fit.samples)))

    def draw(self, fit: Fit, streams: Streams, tile: Tile) -> Resamples:
        clustering = self._clustering(fit)
        return Clusters(fit.samples, clustering, _with_replacement(self, fit, clustering.units, streams, tile))

    def leave_out(self, fit: Fit, tile: Tile) -> Resamples:
        clustering = self._clustering(fit)
        return Clusters(fit.samples, clustering, LeaveOneOut(clustering.units, tile))


class Bayesian(Scheme):
    """Flat Dirichlet weights on the rows (Rubin 1981)."""

    yields: ClassVar[Yields] = "weights"
    nests: ClassVar[bool] = False

    def check(self, setting: Setting) -> None:
        require(setting.statistic.takes_weights, "bayesian yields weights, which this statistic does not take")

    def draw(self, fit: Fit, streams: Streams, tile: Tile) -> Resamples:
        return Dirichlet(fit.samples, tile, streams)


class MOutOfN(Scheme):
    """`m` rows (by default n^(2/3), rounded up), rescaled about the estimate for an error of order n^-`rate`."""

    nests: ClassVar[bool] = False
    m: int | None = Field(None, ge=2)
    replace: bool = True
    rate: float = Field(0.5, gt=0, le=2)

    def size(self, n: int) -> int:
        """m, for samples of n rows."""
        return self.m or int(np.ceil(n ** (2 / 3) - 1e-9))

    def check(self, setting: Setting) -> None:
        require_no_groups(setting, "m_out_of_n")
        n = setting.example.n
        if self.replace:
            require(self.size(n) <= n, "m must be at most n")
        else:
            require(self.size(n) < n, "m must be under n")

    def draw(self, fit: Fit, streams: Streams, tile: Tile) -> Resamples:
        n, span = fit.samples.n, tile.span
        if self.replace:
            return Uniform(fit.samples, tile, streams, self.size(n))
        return Drawn(fit.samples, tile, kernels.draws.distinct(streams.words, n, self.size(n), span.start, span.stop))

    def rescale(self, n: int) -> float:
        share = self.size(n) / n
        # Without replacement the subsample varies less, by the finite-population factor.
        return (share if self.replace else share / (1 - share)) ** self.rate
