"""Fitting and refitting least squares, logistic and Poisson regression, on an orthogonalised design."""

from functools import cached_property

import numpy as np
from scipy import special

from covsim import kernels
from covsim.contracts import Column, Floats, Mask, Numbers, Reasons, Resamples, Samples, Scheme, Tile
from covsim.models.events import draw_events
from covsim.models.formula import ModelMatrix, as_design, orthogonalised
from covsim.models.newton import minimise
from covsim.resamples import RESPONSE, AroundFit, Clustering, Clusters, LeaveOneOut, Replaced
from covsim.statistics import abreast
from covsim.statistics.regression import Linearised, Problems, Refit, Regression, RegressionFit, cluster_factor
from covsim.streams import Streams


class _LinearFit(RegressionFit):
    def __init__(self, statistic: Regression, samples: Samples, design: ModelMatrix) -> None:
        super().__init__(statistic, samples)
        x, y, self.offset = design.matrices(samples.columns)
        self.y = np.require(samples.columns.get(RESPONSE, y), requirements=["C", "W"])
        self.z, self.back = orthogonalised(x)
        self.back[~np.isfinite(self.offset).all(axis=1)] = np.nan
        self.has_levels = design.has_levels

    @cached_property
    def designs(self) -> Floats:
        """[E, P, n]"""
        return np.ascontiguousarray(self.z.swapaxes(1, 2))

    @cached_property
    def with_offsets(self) -> Floats:
        """The designs, with the offsets as a further row if there are any."""
        return as_design(self.z, self.offset) if self.offset.any() else self.designs

    def linear(self, owners: Numbers, at: Floats) -> Floats:
        """[R, n] for fits that come experiment by experiment, as many of each."""
        designs = self.with_offsets[owners[0] : owners[-1] + 1]
        if designs.shape[1] > at.shape[1]:
            at = np.column_stack([at, np.ones(len(at))])
        return (at.reshape(len(designs), -1, at.shape[1]) @ designs).reshape(len(at), -1)

    def _pinned(self, triangles: Floats, owners: Numbers) -> tuple[Floats, Mask]:
        """For resamples that lack a level: what makes each regular, and which terms it still settles."""
        return kernels.algebra.pin(np.ascontiguousarray(triangles), np.ascontiguousarray(self.back), owners)

    def beyond(self, scheme: Scheme) -> Reasons:
        kind = scheme.usual_errors(self.samples)
        if kind == "model":
            return {}
        return self._resting_on_one(scheme.shared_column(self.samples) if kind == "cluster" else None)

    @property
    def why_no_se(self) -> Reasons:
        if self._kind == "cluster":
            return self._resting_on_one(self.samples.design.cluster)
        return super().why_no_se

    def _resting_on_one(self, cluster: str | None) -> Reasons:
        """The terms that could not be estimated without one row or cluster, so that its error is never seen."""

        def mask() -> Mask:
            units = self.samples.columns[cluster] if cluster else [np.arange(self.samples.n)] * len(self.z)
            return np.array([_needing_one_unit(*one) for one in zip(self.z, self.back, units, strict=True)])

        if not self.has_levels:
            return {}
        unit = f"one cluster of {cluster!r}" if cluster else "one row"
        why = f"the term rests on {unit} alone, so its error cannot be seen"
        return {why: self.remember(("resting", cluster), mask)}


def _needing_one_unit(z: Floats, back: Floats, units: Column) -> Mask:
    """[P]. A unit alone settles each direction in which its rows have a leverage of 1."""
    codes = np.unique(units, return_inverse=True)[1]
    rows = z / np.sqrt(len(z))
    needs_one = np.zeros(len(back), dtype=bool)
    for unit in np.flatnonzero(np.bincount(codes, np.vecdot(rows, rows)) > 1 - 1e-9):
        _, sizes, directions = np.linalg.svd(rows[codes == unit], full_matrices=False)
        moved = np.linalg.norm(back @ directions[sizes > 1 - 1e-9].T, axis=1)
        needs_one |= moved > 1e-6 * np.linalg.norm(back, axis=1)
    return needs_one


def _diagonal_places(size: int) -> Numbers:
    return np.cumsum(np.arange(1, size + 1)) - 1


class OlsFit(_LinearFit):
    """Each refit is one step from the sample's own fit, and needs only weighted sums of fixed products."""

    def first_guess(self) -> Floats:
        return ((self.y - self.offset)[:, None] @ self.z)[:, 0] / self.samples.n

    def solve(self, problems: Problems, start: Floats) -> Refit:
        residuals = problems.y - self.linear(problems.owners, start)
        return Refit(start + (residuals[:, None] @ self.z)[:, 0] / self.samples.n)  # only ever for the sample itself

    def local(self, owners: Numbers, at: Floats) -> Linearised:
        return Linearised(self.designs, owners, self.linear(owners, at))

    def _products(self, clustering: Clustering | None = None) -> Floats:
        """[E, units, F] each row's or cluster's share of the lower triangle of z'z, and then of z' residuals."""

        def products() -> Floats:
            z, residuals = self.z, self.residuals[..., None]
            if clustering:
                z, residuals = z[:, clustering.order], residuals[:, clustering.order]
            parts = []
            for i in range(z.shape[2] + 1):
                part = z[..., : i + 1] * (z[..., i : i + 1] if i < z.shape[2] else residuals)
                parts.append(np.add.reduceat(part, clustering.firsts, axis=1) if clustering else part)
            return np.concatenate(parts, axis=2)

        return self.remember(("products", clustering), products)

    def never_stores(self, resamples: Resamples) -> bool:
        if isinstance(resamples, LeaveOneOut):
            return self.z.shape[2] <= 20
        return abreast.suits_errors(self, resamples, self._kind)

    def evaluate(self, resamples: Resamples) -> Floats:
        return abreast.replicates(self, resamples) if abreast.suits(self, resamples) else super().evaluate(resamples)

    def evaluate_se(self, resamples: Resamples) -> Floats:
        if abreast.suits_errors(self, resamples, self._kind):
            return abreast.standard_errors(self, resamples, self._kind)
        return super().evaluate_se(resamples)

    def influence_on(self, kind: str) -> Floats:
        """[E, n, K] a factor for each residual, such that the squares of the units' sums add up to a variance."""
        _, n, size = self.z.shape
        influence = self.z @ (self.back @ self._own_inverse).swapaxes(1, 2)
        if kind == "hc3":
            return influence / self.fitted.room(self._own_inverse)[..., None]
        if kind == "cluster":
            return influence * np.sqrt(cluster_factor(self.clusters.max(axis=1) + 1, n, size))[:, None, None]
        return np.broadcast_to(np.sqrt((influence**2).sum(axis=1, keepdims=True) / (n - size)), influence.shape)

    def _sums(self, resamples: Resamples) -> Floats:
        rows = resamples.tile.experiments
        if isinstance(resamples, LeaveOneOut):
            return np.moveaxis(resamples.means(self._products()[rows]), 0, -1) * resamples.size
        if isinstance(resamples, Clusters):
            return resamples.picks.weights() @ self._products(resamples.clustering)[rows]
        return resamples.weights() @ self._products()[rows]

    def refit(self, resamples: Resamples) -> Refit:
        rows, size = resamples.tile.experiments, self.z.shape[2]
        start = self.solution[rows].repeat(resamples.shape[1], axis=0)
        if isinstance(resamples, AroundFit):
            return Refit(start + (resamples.errors @ self.z[rows]).reshape(-1, size) / self.samples.n)
        sums = self._sums(resamples).reshape(len(start), -1)
        triangles = np.ascontiguousarray(sums[:, :-size])
        vectors = np.ascontiguousarray(sums[:, -size:])
        steps = kernels.algebra.solve(triangles, vectors, 1e-10)
        singular = np.flatnonzero(np.isnan(steps[:, 0]))
        if not (self.has_levels and singular.size):
            return Refit(start + steps)
        pins = np.zeros(steps.shape)
        is_defined = np.ones(steps.shape, dtype=bool)
        owners = self.own.owners[rows][singular // resamples.shape[1]]
        triangles = triangles[singular]
        pins[singular], is_defined[singular] = self._pinned(triangles, owners)
        triangles[:, _diagonal_places(size)] += pins[singular]
        steps[singular] = kernels.algebra.solve(triangles, vectors[singular], 1e-10)
        return Refit(start + steps, pins, is_defined)


class GlmFit(_LinearFit):
    """`y` counts events, out of each row's `trials`."""

    accuracy = 1e-6

    def __init__(
        self, statistic: Regression, samples: Samples, design: ModelMatrix, trials: Floats, logistic: bool
    ) -> None:
        super().__init__(statistic, samples, design)
        self.y = self.y.copy()  # `solve` may take rows out
        self.trials = trials
        self.is_logistic = logistic
        self.has_trials = bool((trials != 1).any())

    def _per_trial(self, values: Floats, owners: Numbers | slice) -> Floats:
        trials = self.trials[owners]
        return values / np.where(trials > 0, trials, np.inf) if self.has_trials else values

    def first_guess(self) -> Floats:
        exposure = np.where(self.trials > 0, self.trials, 1)
        guess = 0 * self.y if self.is_logistic else np.log((self.y + 0.5) / exposure)
        return ((guess - self.offset)[:, None] @ self.z)[:, 0] / self.samples.n

    def solve(self, problems: Problems, start: Floats) -> Refit:
        """If a level has no events, its coefficient runs off without end.

        A refit then stops far out, as R's does, which keeps it in its tail. The sample's own fit does without the rows
        of that level, so that the other coefficients have estimates.
        """
        if not self.has_levels:
            return self._newton(problems, start, settled=1e-3)
        before = np.full(start.shape, np.nan)
        fits = self._newton(problems, start, np.inf, before)
        if problems is not self.own:
            return fits
        is_running_off = np.abs(self.z @ (fits.at - before)[..., None])[..., 0] > 0.1
        if not is_running_off.any():
            return fits
        self.trials = np.where(is_running_off, 0, self.trials)
        self.has_trials = True
        self.y[is_running_off] = 0
        return self._newton(problems, start, settled=1e-3)

    def _newton(self, problems: Problems, start: Floats, settled: float, before: Floats | None = None) -> Refit:
        owners = problems.owners
        y = self._per_trial(problems.y, problems.owners)
        weights = problems.weights * self.trials[owners] if self.has_trials else problems.weights
        pins = np.zeros(start.shape)
        is_defined = np.ones(start.shape, dtype=bool)
        may_lack_levels = self.has_levels
        diagonal = _diagonal_places(start.shape[1])

        def objective(at: Floats, which: Numbers) -> tuple[Floats, Floats, Floats]:
            nonlocal may_lack_levels
            found = kernels.likelihoods.glm(self.with_offsets, owners, y, weights, which, at, self.is_logistic)
            if may_lack_levels:  # the first step shows which do
                may_lack_levels = False
                singular = which[np.isnan(kernels.algebra.solve(found[2], found[1], 1e-12)[:, 0])]
                drawn = (weights[singular] > 0).astype(float)
                products = kernels.algebra.cross_products(self.designs, owners[singular], drawn)
                triangles = products[:, *np.tril_indices(len(diagonal))]
                pins[singular], is_defined[singular] = self._pinned(triangles, owners[singular])
            if self.has_levels and not is_defined.all():
                found[2][:, diagonal] += pins[which]
            return found

        tolerance = np.full(len(start), 1e-7)
        if np.isinf(settled):  # a coefficient that runs off must stop before rounding hides its curvature
            tolerance = np.maximum(tolerance, 3e-9 * np.vecdot(weights, y))
        at = minimise(objective, start, lambda _, which: tolerance[which], 40, settled=settled, reached=before)
        return Refit(at) if is_defined.all() else Refit(at, pins, is_defined)

    def local(self, owners: Numbers, at: Floats) -> Linearised:
        linear = self.linear(owners, at)
        mean = special.expit(linear) if self.is_logistic else np.exp(linear)
        if self.has_trials:
            mean *= self.trials[owners]
        return Linearised(self.designs, owners, mean, mean * special.expit(-linear) if self.is_logistic else mean)

    def simulated(self, streams: Streams, tile: Tile) -> Resamples:
        means = np.nan_to_num(self.fitted.mean[tile.experiments])
        trials = self.trials[tile.experiments]
        chances = self._per_trial(means, tile.experiments)

        def draw(rng: np.random.Generator, e: int, out: Floats) -> None:
            if self.is_logistic:
                out[:] = draw_events(rng, np.broadcast_to(chances[e], out.shape), trials[e])
            else:
                out[:] = rng.poisson(means[e], out.shape)

        return Replaced(self.samples, tile, {RESPONSE: streams.fill(tile.span, (self.samples.n,), draw)})
