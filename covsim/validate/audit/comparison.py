"""Setting a function's outcomes against one reference's, sample by sample, in standard errors.

Right code may read a quantile up to a rank and a half to either side, so each run of the reference gives a band.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from covsim.contracts import Columns, Floats, Mask
from covsim.contracts.estimands import Probability, QuantileAt
from covsim.methods.nested import Studentizing
from covsim.methods.percentile import FromQuantiles
from covsim.validate.audit.batches import Batch
from covsim.validate.audit.conventions import with_each_tie_rule
from covsim.validate.audit.degenerate import chance_of_constant_resample
from covsim.validate.audit.references import Reference, Runs

FALSE_ALARM = 1e-4  # over all tests of one kind in an audit
FAR = 2.0  # standard errors; differences are cut off here, so that a few wild limits cannot hide the rest
SLACK = 0.005  # standard errors: 2.58 may stand for the normal quantile
RANKS = 1.5
LEAST = 10  # samples that a test needs


class Allowance(NamedTuple):
    """What the function's own way of drawing leaves open."""

    is_random: bool  # its outcomes on a sample vary, or would with another seed of its own
    shares_resamples: bool = False  # it is handed those of run 0, and adds no randomness
    scatter: float = 1.1  # times that of the reference's runs
    drift: float = 0.0  # Monte Carlo errors, which do not average out if it always draws the same rows
    knows_B: bool = True


def mean_and_error(values: Floats) -> tuple[float, float]:
    """Without the NaNs; zeros if there are too few to tell."""
    values = values[~np.isnan(values)]
    return (
        (float(values.mean()), float(values.std(ddof=1) / np.sqrt(len(values)))) if len(values) >= LEAST else (0.0, 0.0)
    )


def critical(tests: int, count: int) -> float:
    """The t beyond which one of so many tests, each of that many samples, raises the alarm."""
    return float(-special.stdtrit(max(count - 1, 1), FALSE_ALARM / (2 * tests)))


def on_its_scale(arrays: Columns, quantities: Sequence[str], is_two_sided: bool, least_p: float) -> Floats:
    """[Q, ...]; a p-value as the z that it stands for, which is in standard errors too."""
    if quantities == ["p"]:
        p = np.clip(arrays["p"], least_p, 1 if is_two_sided else 1 - least_p)
        return -special.ndtri(p / 2 if is_two_sided else p)[None]
    return np.array([arrays[name] for name in quantities])


def gaps(values: Floats, reference: Floats, unit: Floats) -> Floats:
    """In standard errors; NaN where either has none."""
    return np.where(values == reference, 0, np.clip((values - reference) / unit, -FAR, FAR))


def average(values: Floats) -> Floats:
    """Over the first axis, without the NaNs."""
    return np.nansum(values, axis=0) / (~np.isnan(values)).sum(axis=0)


@dataclass(frozen=True, eq=False)
class Comparison:
    """Of one batch with one reference. Its arrays are [Q, L, R, K]: by quantity, level, sample and term."""

    batch: Batch
    reference: Reference
    runs: Runs
    quantities: list[str]
    allowance: Allowance

    @property
    def is_exact(self) -> bool:
        """Whether one sample is proof."""
        allowance = self.allowance
        return allowance.shares_resamples or not (allowance.is_random or self.reference.method.is_random)

    @property
    def _run_numbers(self) -> range:
        return range(self.runs.count if self.reference.method.is_random and not self.allowance.shares_resamples else 1)

    def scaled(self, arrays: Columns) -> Floats:
        """Outcomes by name, as one array."""
        least_p = 5 / self.runs.B if self.reference.method.is_random else 1e-10
        return on_its_scale(arrays, self.quantities, self.batch.side == "two", least_p)

    @cached_property
    def outcomes(self) -> list[Columns]:
        """The reference's own, in each run."""
        return [self.runs.of(self.reference, self.batch, run) for run in self._run_numbers]

    @cached_property
    def yours(self) -> Floats:
        """The function's; NaN for a sample on which right code may differ in ways that no convention lists."""
        batch = self.batch
        values = self.scaled({name: batch.numbers(name) for name in self.quantities})
        if isinstance(self.reference.method, Studentizing):  # a ratio over an error of 0 may be kept, or left out
            values[:, :, chance_of_constant_resample(batch.samples) * self.runs.B > 0.1] = np.nan
        if not self.allowance.knows_B:  # with more resamples, it reaches further than the reference can
            values[:, np.mean([run["outermost"] for run in self.outcomes], axis=0) * self.runs.B < 2] = np.nan
        return values

    @cached_property
    def unit(self) -> Floats:
        """[L, R, K] each sample's standard error; a usual one for a sample that has next to none."""
        if self.quantities == ["p"]:
            return np.ones(self.yours.shape[1:])
        right = replace(self.reference, changes=(), level=float)
        runs = self.outcomes if right == self.reference else [self.runs.of(right, self.batch, 0)]
        unit = average(np.array([run["se"] for run in runs]))
        if np.isnan(unit).all():
            distance = np.abs([runs[0][name] - runs[0]["estimate"] for name in self.quantities]).mean(axis=0)
            unit = distance / special.ndtri((1 + np.array(self.batch.levels)) / 2)[:, None, None]
        is_usable = np.isfinite(unit) & (unit > 0)
        usual = np.nanmedian(np.where(is_usable, unit, np.nan), axis=1, keepdims=True)
        usual = np.nan_to_num(usual, nan=np.nanstd(runs[0]["estimate"]) or 1)
        return np.where(is_usable, np.maximum(unit, usual / 10), usual)

    @property
    def rounding_breaks_ties(self) -> bool:
        """Replicates that tie with the estimate then fall on either side of it, whatever rule was meant."""
        return self.batch.has_ties and not isinstance(self.batch.reference.statistic.estimand, QuantileAt | Probability)

    @cached_property
    def variants(self) -> Floats:
        """[V, runs, Q, L, R, K] the reference itself, and then the edges of what right code may give."""
        found = [self.outcomes]
        if self.quantities == ["p"] and self.reference.method.is_random:
            found += [
                [{"p": run["p"] + step / self.runs.B} for run in self.outcomes] for step in (-2 * RANKS, 2 * RANKS)
            ]
        elif isinstance(self.reference.method, FromQuantiles) and self.quantities != ["se"]:
            for one in with_each_tie_rule(self.reference) if self.rounding_breaks_ties else [self.reference]:
                for edge in (one.with_method(quantile_rule=(ranks, -ranks)) for ranks in (-RANKS, RANKS)):
                    found.append([self.runs.of(edge, self.batch, run) for run in self._run_numbers])
        return np.array([[self.scaled(run) for run in runs] for runs in found])

    @cached_property
    def band(self) -> tuple[Floats, Floats]:
        """[runs, Q, L, R, K] its lower and its upper edge."""
        return np.fmin.reduce(self.variants), np.fmax.reduce(self.variants)

    def _outside(self, values: Floats, run: int) -> Floats:
        return np.abs(gaps(values, np.clip(values, self.band[0][run], self.band[1][run]), self.unit))

    @cached_property
    def over(self) -> Floats:
        """How far the function lies over the bands' upper edges."""
        return average(gaps(self.yours, self.band[1], self.unit))

    @cached_property
    def under(self) -> Floats:
        """How far it lies under their lower edges."""
        return -average(gaps(self.yours, self.band[0], self.unit))

    @cached_property
    def gap(self) -> Floats:
        """How far it lies over the reference itself."""
        return average(gaps(self.yours, self.variants[0], self.unit))

    def gap_at(self, ranks: float) -> Floats:
        """How far it lies over a reference that reads its quantiles so many ranks on; by interpolation."""
        return self.gap + abs(ranks) / RANKS * (self._gaps_to_edges[int(ranks > 0)] - self.gap)

    @cached_property
    def _gaps_to_edges(self) -> list[Floats]:
        return [average(gaps(self.yours, edge, self.unit)) for edge in self.variants[1:3]]

    @cached_property
    def distances(self) -> Floats:
        """[runs, Q, L, R, K] from each run's band."""
        return np.array([self._outside(self.yours, run) for run in self._run_numbers])

    @cached_property
    def rivals(self) -> Floats:
        """[V, runs, Q, L, R, K] the same distance for the variants of the next run, which are right."""
        runs = self._run_numbers
        found = [[self._outside(variant[(run + 1) % len(runs)], run) for run in runs] for variant in self.variants]
        return np.where(np.isnan(self.yours), np.nan, found)

    @cached_property
    def noise(self) -> Floats:
        """[Q, L, K] the standard deviation of one run of the reference."""
        own = self.variants[0]
        squares = average(gaps(own, np.roll(own, 1, axis=0), self.unit) ** 2)
        return np.sqrt(np.nan_to_num(average(np.moveaxis(squares, 2, 0))) / 2)

    @cached_property
    def is_mirrored(self) -> Mask:
        """[K] whether its intervals mostly reach further down than up, so that it is pooled the other way round."""
        run = self.outcomes[0]
        leaning = gaps(run["high"] - run["estimate"], run["estimate"] - run["low"], self.unit)[0]
        return np.nan_to_num(average(leaning)) < 0 if self.batch.side == "two" else np.zeros(leaning.shape[1], bool)

    @property
    def drift(self) -> float:
        """`Allowance.drift`; on sorted rows, the same draws are the same error each time."""
        return 4 if self.allowance.drift and self.batch.check == "row order" else self.allowance.drift

    @property
    def places(self) -> Iterator[tuple[int, int, int]]:
        """Of each quantity, level and term."""
        quantities, levels, _, terms = self.yours.shape
        return np.ndindex(quantities, levels, terms)
