"""Schemes that draw or weight the sample's own rows."""

from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from covsim import kernels
from covsim.contracts import Resamples, Samples, Scheme, Setting, Tile, require
from covsim.resamples import Clustering, Clusters, Drawn, LeaveOneOut, Uniform, Weights, WithinStrata
from covsim.statistics import Fit
from covsim.streams import Streams


def require_column(name: str | None, samples: Samples, scheme: str) -> None:
    require(name, f"the population has no {scheme}; name their column in `by`")
    require(name in samples.columns, f"there is no column {name!r}; the population has {', '.join(samples.columns)}")


def require_no_groups(setting: Setting, kind: str) -> None:
    require(setting.example.design.group is None, f"{kind} would mix the groups")


def _codes(labels: NDArray[Any]) -> NDArray[np.intp]:
    """Whole numbers that sort as the labels do; a batch whose experiments share them is coded once."""
    shared = labels.strides[0] == 0
    codes = np.unique(labels[:1] if shared else labels, return_inverse=True)[1]
    return np.broadcast_to(codes, labels.shape)


class Case(Scheme):
    """Rows with replacement; each group on its own, where the sample has groups."""

    has_jackknife: ClassVar[bool] = True
    independent_rows: ClassVar[bool] = True

    def strata_columns(self, samples: Samples) -> list[str]:
        return [samples.design.group] if samples.design.group else []

    def strata(self, samples: Samples) -> NDArray[Any] | None:
        combined = None
        for name in self.strata_columns(samples):
            codes = _codes(samples.columns[name])
            combined = codes if combined is None else combined * (codes.max() + 1) + codes
        return combined

    def draw(self, fit: Fit, streams: Streams, tile: Tile) -> Resamples:
        samples = fit.samples
        if not self.strata_columns(samples):
            return Uniform(samples, tile, streams, samples.n)
        return WithinStrata(samples, tile, streams, *fit.remember(self, lambda: _layout(self.strata(samples))))

    def leave_out(self, fit: Fit, tile: Tile) -> Resamples:
        return LeaveOneOut(fit.samples, tile)


def _layout(strata: Any) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The rows stratum by stratum, and for each place where its stratum ends."""
    n, order = strata.shape[1], np.argsort(strata, axis=1, kind="stable")
    is_last = np.diff(np.take_along_axis(strata, order, axis=1), append=-1) != 0
    ends = np.minimum.accumulate(np.where(is_last, np.arange(1, n + 1), n)[:, ::-1], axis=1)[:, ::-1]
    return np.ascontiguousarray(order, dtype=np.int32), np.ascontiguousarray(ends, dtype=np.int32)


class Stratified(Case):
    """Rows with replacement within each value of the column `by`; by default, the population's strata."""

    independent_rows: ClassVar[bool] = False
    by: str | None = None

    def check(self, setting: Setting) -> None:
        design = setting.example.design
        require_column(self.by or design.strata or design.group, setting.example, "strata")

    def strata_columns(self, samples: Samples) -> list[str]:
        return list(dict.fromkeys(filter(None, (samples.design.group, self.by or samples.design.strata))))


class Cluster(Scheme):
    """Whole clusters with replacement: the values of the column `by`; by default, the population's."""

    has_jackknife: ClassVar[bool] = True
    for_dependent_rows: ClassVar[bool] = True
    by: str | None = None

    def check(self, setting: Setting) -> None:
        require_column(self.by or setting.example.design.cluster, setting.example, "clusters")
        require(self.units(setting.example) >= 2, "there must be at least 2 clusters")

    def shared_column(self, samples: Samples) -> str:
        return self.by or samples.design.cluster or ""

    def units(self, samples: Samples) -> int:
        return len(np.unique(samples.columns[self.shared_column(samples)][0]))

    def _clustering(self, fit: Fit) -> Clustering:
        return fit.remember(self, lambda: Clustering(fit.samples, self.shared_column(fit.samples)))

    def draw(self, fit: Fit, streams: Streams, tile: Tile) -> Resamples:
        clustering = self._clustering(fit)
        return Clusters(fit.samples, clustering, Uniform(clustering.units, tile, streams, clustering.units.n))

    def leave_out(self, fit: Fit, tile: Tile) -> Resamples:
        clustering = self._clustering(fit)
        return Clusters(fit.samples, clustering, LeaveOneOut(clustering.units, tile))


class Bayesian(Scheme):
    """Flat Dirichlet weights on the rows (Rubin 1981)."""

    yields: ClassVar[Literal["rows", "weights", "values"]] = "weights"
    nests: ClassVar[bool] = False

    def check(self, setting: Setting) -> None:
        require(setting.statistic.takes_weights, "bayesian yields weights, which this statistic does not take")

    def draw(self, fit: Fit, streams: Streams, tile: Tile) -> Resamples:
        weights = kernels.variates.standard(streams.words, False, fit.samples.n, tile.span.start, tile.span.stop)
        return Weights(fit.samples, tile, weights)


class MOutOfN(Scheme):
    """`m` rows (by default n^(2/3), rounded up), rescaled about the estimate for an error of order n^-`rate`."""

    nests: ClassVar[bool] = False
    m: int | None = Field(None, ge=2)
    replace: bool = True
    rate: float = Field(0.5, gt=0, le=2)

    def size(self, n: int) -> int:
        return self.m or int(np.ceil(n ** (2 / 3) - 1e-9))

    def check(self, setting: Setting) -> None:
        require_no_groups(setting, "m_out_of_n")
        n = setting.example.n
        require(self.size(n) < n + self.replace, f"m must be {'at most' if self.replace else 'under'} n")

    def draw(self, fit: Fit, streams: Streams, tile: Tile) -> Resamples:
        n, span = fit.samples.n, tile.span
        if self.replace:
            return Uniform(fit.samples, tile, streams, self.size(n))
        return Drawn(fit.samples, tile, kernels.draws.distinct(streams.words, n, self.size(n), span.start, span.stop))

    def rescale(self, n: int) -> float:
        share = self.size(n) / n
        # Without replacement the subsample varies less, by the finite-population factor.
        return (share if self.replace else share / (1 - share)) ** self.rate
