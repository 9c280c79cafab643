"""Fitting a logistic model with a normal intercept for each group, to one response of one sample."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from covsim import kernels
from covsim.contracts import Floats, Mask, Numbers
from covsim.models.events import are_events
from covsim.models.formula import as_design, orthogonalised
from covsim.models.newton import Objective, curvature_by_differences, minimise, square

NODES = 31  # of the quadrature for posterior means
WIDEST_SD = 15.0  # past this the groups are separated, and the likelihood has no maximum
FLAT = 1e-4  # information that leaves the log odds, on average over the rows, uncertain by over 100
FARTHEST_ROOT = 4.5  # the profile is traced this many standard errors to either side
PROFILE_POINTS = 16


class Observed(NamedTuple):
    """One sample's rows. A row whose events are NaN does not count."""

    x: Floats  # [n, P]
    offset: Floats
    events: Floats
    trials: Floats
    groups: Numbers


class Solved(NamedTuple):
    """R fits. They are NaN where there is none."""

    coefficients: Floats  # [R, P]
    sd: Floats  # [R]
    effects: Floats  # [R, groups]

    def without_effects(self) -> Solved:
        """For groups that are not the sample's own."""
        return self._replace(effects=np.full(self.effects.shape, np.nan))


class Profile(NamedTuple):
    """The profile likelihood of the sd, at rising values of it."""

    sds: Floats
    roots: Floats  # the signed root of the likelihood-ratio statistic
    adjustments: Floats  # half the log determinant of the coefficients' information

    def _finely(self) -> tuple[Floats, Floats]:
        """Close values of the sd, and at each how far the log-likelihood lies under its maximum."""
        grid = np.linspace(self.sds[0], self.sds[-1], 2001)
        return grid, np.interp(grid, self.sds, self.roots) ** 2 / 2

    def quantiles(self, chances: Floats) -> Floats:
        """Of the sd, when its square has a density in proportion to the likelihood."""
        grid, drops = self._finely()
        heights = grid * np.exp(-drops)
        areas = np.append(0, np.cumsum(heights[1:] + heights[:-1]))
        return np.interp(chances, areas / areas[-1], grid)

    def limits(self, chances: Floats) -> Floats:
        """One-sided limits, each of which lies above the true sd with that chance.

        Fitting the coefficients takes up some of the groups' variation. The adjustment gives it back, as REML does.
        """
        grid, drops = self._finely()
        drops += np.interp(grid, self.sds, self.adjustments)
        best = drops.argmin()
        roots = np.sign(grid - grid[best]) * np.sqrt(2 * (drops - drops[best]))
        return np.interp(special.ndtri(chances), np.maximum.accumulate(roots), grid)


class _Problems(NamedTuple):
    """The data of R fits, as `kernels.likelihoods.random_intercept` takes them."""

    designs: Floats
    weights: Floats
    stops: Numbers
    totals: Floats
    copies: Floats


class InterceptModel:
    """The fit to the sample, and refits that start from it. Its own rows are sorted by group."""

    def __init__(self, observed: Observed, count: int, prediction: str) -> None:
        self.observed = observed
        size = observed.x.shape[1]
        rows = np.flatnonzero(~np.isnan(observed.events) & (observed.trials != 0))
        self.order = rows[np.argsort(observed.groups[rows], kind="stable")]
        self.ends = np.cumsum(np.bincount(observed.groups[rows], minlength=count))
        self.events = observed.events[self.order]
        self.trials = observed.trials[self.order]
        z = observed.x[self.order]
        self.back = np.full((size, size), np.nan)
        if len(rows) >= size and self.trials.sum() > size and are_events(self.events, self.trials).all():
            (z,), (self.back,) = orthogonalised(z[None])
        self.design = as_design(z, observed.offset[self.order])
        self.quadrature = np.polynomial.hermite_e.hermegauss(NODES if prediction == "mean" else 1)
        # Begin where the coefficients take up as much of the offset as they can.
        self.start = np.append(0 * self.back[0] - observed.offset[self.order] @ z / max(len(rows), 1), 0.5)
        self.modes = np.zeros(count)
        self._sample = self._with_events(self.events[None])
        (self.solution,), (self.modes,) = self._maximum(self._sample)
        if self._is_separated():
            self.solution = np.full(size + 1, np.nan)
        self.own = self._solved(self._sample, self.solution[None], self.modes[None])
        # Not from sd = 0, where the gradient vanishes even if the resample has left that boundary.
        sd = self.solution[-1]
        self.start = np.append(self.solution[:-1], np.copysign(np.maximum(np.abs(sd), 0.15), sd))

    def _is_separated(self) -> bool:
        """Whether the fit stopped only because the likelihood has become flat. A refit that does so is kept."""
        first, size = np.zeros(1, dtype=np.intp), len(self.back)
        found = kernels.likelihoods.random_intercept(*self._sample, self.modes[None].copy(), first, self.solution[None])
        return bool(np.linalg.eigvalsh(np.nan_to_num(square(found[2])[0, :size, :size]))[0] < FLAT)

    @cached_property
    def linear(self) -> Floats:
        """[n] each row's fitted log odds, without its group's effect, in the sample's order."""
        return self.observed.x @ self.own.coefficients[0] + self.observed.offset

    def refit_to_rows(self, weights: Floats) -> Solved:
        """`weights[R, n]` counts each row; the groups stay as they are."""
        shares = self.events / self.trials
        counts = np.ascontiguousarray(weights)
        if (self.trials != 1).any():
            counts = counts * self.observed.trials
        drawn = kernels.likelihoods.drawn_rows(self.design, shares, self.ends, self.order, counts)
        return self._refit(_Problems(*drawn, np.ones((len(weights), len(self.ends)))))

    def refit_to_groups(self, weights: Floats) -> Solved:
        """`weights[R, n]` counts each row's whole group. One that is drawn twice is two, each with its own effect."""
        copies = np.zeros((len(weights), len(self.ends)))
        groups, firsts = np.unique(self.observed.groups, return_index=True)
        copies[:, groups] = weights[:, firsts]
        of_design = copies @ self._by_group(self.events * self.design).T
        events = np.tile(self._by_group(self.events), (len(copies), 1))
        totals = np.hstack([events, of_design])
        return self._refit(self._sample._replace(totals=totals, copies=copies)).without_effects()

    def refit_to_events(self, events: Floats) -> Solved:
        """`events[R, n]` are new responses for the sample's rows."""
        return self._refit(self._with_events(events.take(self.order, axis=1)))

    def lacks_a_level(self, weights: Floats) -> Mask:
        """[R] whether the rows that `weights[R, n]` keeps leave some coefficient unsettled."""
        drawn = (weights.take(self.order, axis=1) > 0).astype(float)
        places = np.zeros(len(drawn), dtype=np.intp)
        products = kernels.algebra.cross_products(self.design[None, : len(self.back)].copy(), places, drawn)
        return np.linalg.eigvalsh(np.nan_to_num(products))[:, 0] < 1e-9 * len(self.order)

    def _by_group(self, values: Floats) -> Floats:
        """Sums along the last axis."""
        sizes = np.diff(self.ends, prepend=0)
        sums = np.zeros((*values.shape[:-1], len(sizes)))
        sums[..., sizes > 0] = np.add.reduceat(values, (self.ends - sizes)[sizes > 0], axis=-1)
        return sums

    def _with_events(self, events: Floats) -> _Problems:
        totals = np.hstack([self._by_group(events), events @ self.design.T])
        copies = np.ones((len(events), len(self.ends)))
        return _Problems(self.design[None], self.trials[None], self.ends[None], totals, copies)

    def _refit(self, problems: _Problems) -> Solved:
        return self._solved(problems, *self._maximum(problems))

    def _maximum(self, problems: _Problems) -> tuple[Floats, Floats]:
        """[R, P + 1] the coefficients of the orthogonal design and the sd; and the groups' standardised modes."""
        count = len(problems.totals)
        modes = np.tile(self.modes, (count, 1))
        found = _minimum(
            lambda at, which: kernels.likelihoods.random_intercept(*problems, modes, which, at),
            np.tile(self.start, (count, 1)),
        )
        found[~(np.abs(found[:, -1]) < WIDEST_SD)] = np.nan
        found[np.abs(found[:, -1]) < 1e-4, -1] = 0  # the boundary is only ever approached
        return found, modes

    def _solved(self, problems: _Problems, found: Floats, modes: Floats) -> Solved:
        effects = kernels.likelihoods.predicted_effects(*problems[:4], modes, np.nan_to_num(found), *self.quadrature)
        effects[np.isnan(found[:, 0])] = np.nan
        return Solved(found[:, :-1] @ self.back.T, np.abs(found[:, -1]), effects + 0.0)

    def _profile(self, sds: Floats) -> tuple[Floats, Floats]:
        """At each sd: the least negative log-likelihood, and the adjustment that `Profile` describes."""
        problems = self._with_events(np.tile(self.events, (len(sds), 1)))
        size = len(self.back)
        modes = np.zeros((len(sds), len(self.ends)))

        def at_fixed_sd(at: Floats, which: Numbers) -> tuple[Floats, Floats, Floats]:
            whole = np.column_stack([at, sds[which]])
            value, gradient, triangle = kernels.likelihoods.random_intercept(*problems, modes, which, whole)
            return value, gradient[:, :size].copy(), triangle[:, : size * (size + 1) // 2].copy()

        found = _minimum(at_fixed_sd, np.tile(self.solution[:-1], (len(sds), 1)))
        value, _, information = at_fixed_sd(found, np.arange(len(sds)))
        return value, np.linalg.slogdet(square(information))[1] / 2

    @cached_property
    def sd_profile(self) -> Profile:
        """The likelihood of the sd, with the coefficients at their best for each value."""
        (sd,) = self.own.sd
        if np.isnan(sd):
            return Profile(np.full(2, np.nan), np.array([-1.0, 1.0]), np.zeros(2))
        (least,), _ = self._profile(self.own.sd)

        def traced(sds: Floats) -> Profile:
            values, adjustments = self._profile(sds)
            roots = np.sign(sds - sd) * np.sqrt(2 * np.maximum(values - least, 0))
            known = np.isfinite(roots)
            return Profile(sds[known], np.maximum.accumulate(roots[known]), adjustments[known])

        # A coarse look finds the range, and a fine one traces it.
        reach = np.geomspace(0.01, 2 * WIDEST_SD, PROFILE_POINTS // 2)
        coarse = traced(np.unique(np.concatenate([np.maximum(sd - reach, 0), [sd], sd + reach])))
        wanted = np.linspace(-FARTHEST_ROOT, FARTHEST_ROOT, 2 * PROFILE_POINTS + 1)
        return traced(np.unique(np.interp(wanted, coarse.roots, coarse.sds)))

    @cached_property
    def chances(self) -> Floats:
        """[n] each row's fitted chance of an event, with its group's effect."""
        return special.expit(self.linear + self.own.effects[0, self.observed.groups])


def _minimum(objective: Objective, start: Floats) -> Floats:
    def exactly(at: Floats, which: Numbers) -> tuple[Floats, Floats, Floats]:
        value, gradient, _ = objective(at, which)
        return value, gradient, curvature_by_differences(objective, at, which, 1e-6)

    found = minimise(objective, start, 1e-6, 15, reached=start, settled=1e-2, longest=1.0, noise=1e-9)
    # With few rows in each group, or a flat likelihood, the quick curvature is too rough to arrive.
    if (slow := np.isnan(found[:, 0])).any():
        again = np.where(slow[:, None], start, np.nan)
        found[slow] = minimise(exactly, again, 1e-8, 50, settled=1e-2, longest=1.0, noise=1e-9)[slow]
    return found
