"""Statistics of two columns, or of two groups."""

import unicodedata
from contextlib import suppress
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from covsim.contracts import (
    Columns,
    Estimand,
    Fit,
    Floats,
    Law,
    Population,
    Real,
    Resamples,
    Samples,
    Setting,
    TermBounds,
    Truth,
    require,
)
from covsim.contracts.estimands import DifferenceOfMeans, MeanRatio, ObservedOverExpected, PearsonCorrelation
from covsim.errors import Unsuitable
from covsim.populations.finite import Finite
from covsim.populations.structured import Grouped
from covsim.resamples import Replaced
from covsim.statistics.proportion import is_binary
from covsim.statistics.smooth import Frame, Means, OfMeans, Smooth, SmoothFit, middle
from covsim.wording import first_few, label_text


class Correlation(OfMeans):
    """Pearson's correlation of `x` and `y`."""

    roles: ClassVar[tuple[str, ...]] = ("x", "y")
    x: str | None = None
    y: str | None = None

    @property
    def estimand(self) -> Estimand:
        return PearsonCorrelation(columns=tuple(self.names))

    def features(self, *centred: Floats) -> list[Floats]:
        x, y = centred
        return [x, y, x * x, y * y, x * y]

    def _variances(self, means: Means, frame: Frame) -> tuple[Floats, Floats]:
        return frame.spread(means[0], means[2], 0), frame.spread(means[1], means[3], 1)

    def value(self, means: Means, frame: Frame) -> Floats:
        scale = np.sqrt(np.multiply(*self._variances(means, frame)))
        scale[scale == 0] = np.nan
        return np.clip((means[4] - means[0] * means[1]) / scale, -1, 1)

    def gradient(self, means: Means, frame: Frame) -> list[Real]:
        of_x, of_y = self._variances(means, frame)
        r, by_product = self.value(means, frame), 1 / np.sqrt(of_x * of_y)
        by_x = r * means[0] / of_x - by_product * means[1]
        by_y = r * means[1] / of_y - by_product * means[0]
        return [by_x, by_y, -r / (2 * of_x), -r / (2 * of_y), by_product]

    def rounding(self, estimate: Floats, means: Means, frame: Frame) -> Floats:
        of_x, of_y = self._variances(means, frame)
        return 2 * (frame.roundings[0] / np.sqrt(of_x) + frame.roundings[1] / np.sqrt(of_y))

    def bounds(self, population: Population) -> TermBounds:
        return (-1, 1)


class Ratio(OfMeans):
    """The mean of its first input over that of its second."""

    def centres(self, inputs: list[Floats]) -> list[Floats]:
        # Not centred: a sum of zeros must be exactly 0.
        return [np.zeros((*x.shape[:-1], 1)) for x in inputs]

    def features(self, *centred: Floats) -> list[Floats]:
        return list(centred)

    def value(self, means: Means, frame: Frame) -> Floats:
        is_zero = np.abs(means[1]) <= frame.roundings[1]
        return means[0] / np.where(is_zero, 0.0, means[1])

    def gradient(self, means: Means, frame: Frame) -> list[Real]:
        return [1 / means[1], -means[0] / means[1] ** 2]

    def rounding(self, estimate: Floats, means: Means, frame: Frame) -> Floats:
        return (frame.roundings[0] + np.abs(estimate) * frame.roundings[1]) / np.abs(means[1])

    def bounds(self, population: Population) -> TermBounds:
        signed = any(population.support(name)[0] < 0 for name in self.names)
        return (-np.inf if signed else 0, np.inf)


class RatioOfMeans(Ratio):
    """The mean of `numerator` over the mean of `denominator`."""

    roles: ClassVar[tuple[str, ...]] = ("numerator", "denominator")
    numerator: str | None = None
    denominator: str | None = None

    @property
    def estimand(self) -> Estimand:
        return MeanRatio(columns=tuple(self.names))

    def truth(self, population: Population) -> Truth | None:
        top, bottom = (population.law(name) for name in self.names)
        if top is None or bottom is None:
            return super().truth(population)
        require(bottom.mean != 0, "the denominator's true mean is 0")
        return Truth(np.array([top.mean / bottom.mean]))


class OeRatio(Ratio):
    """Observed over expected deaths: the sum of `died` over the sum of `risk`."""

    best_methods: ClassVar[tuple[str, ...]] = ("bca", "poisson_exact")
    roles: ClassVar[tuple[str, ...]] = ("died", "risk")
    by_position: ClassVar[bool] = False
    needs_counts: ClassVar[bool] = True
    died: str | None = None
    risk: str | None = None

    @property
    def estimand(self) -> Estimand:
        return ObservedOverExpected(columns=tuple(self.names))

    def check(self, setting: Setting) -> None:
        died, risk = self.inputs(setting.example.columns)
        require(is_binary(died).all(), f"`died` (column {self.died!r}) must hold zeros and ones")
        require(((risk >= 0) & (risk <= 1)).all(), f"`risk` (column {self.risk!r}) must lie in [0, 1]")

    def bounds(self, population: Population) -> TermBounds:
        return (0, np.inf)


def _is_same_label(one: str, other: str) -> bool:
    """As are 1 and 1.0, or one accent typed in two ways."""
    with suppress(ValueError):
        return float(one) == float(other)
    return unicodedata.normalize("NFC", one) == unicodedata.normalize("NFC", other)


class MeanDifference(Smooth):
    """The mean of the other group less that of `reference`, by default the first in sorted order."""

    best_methods: ClassVar[tuple[str, ...]] = ("t",)
    uses_groups: ClassVar[bool] = True
    reference: str | None = None
    _group: str = ""
    _labels: tuple[str | float, str | float] = ("", "")  # the reference and the other

    def prepared(self, population: Population, example: Samples) -> Self:
        if example.design.group is None:
            raise Unsuitable("mean_difference needs a population with two groups; name their column in `group`")
        labels = {label_text(x): x for x in np.unique(example.columns[example.design.group]).tolist()}
        listed = first_few([repr(label) for label in labels], 8)
        require(len(labels) == 2, f"mean_difference needs two groups, not {len(labels)}: {listed}")
        reference = next(iter(labels)) if self.reference is None else self.reference
        if reference not in labels:
            reference = next((label for label in labels if _is_same_label(label, reference)), reference)
        require(reference in labels, f"reference {reference!r} is not one of the groups {' and '.join(labels)}")
        prepared = super().prepared(population, example)
        (other,) = labels.keys() - {reference}
        prepared._group = example.design.group
        prepared._labels = (labels[reference], labels[other])
        return prepared

    @property
    def estimand(self) -> Estimand:
        return DifferenceOfMeans(columns=tuple(self.names))

    @property
    def terms(self) -> tuple[str, ...]:
        return (f"{label_text(self._labels[1])} - {label_text(self._labels[0])}",)

    def inputs(self, columns: Columns) -> list[Floats]:
        return [columns[self.names[0]], (columns[self._group] == self._labels[1]).astype(float)]

    def centres(self, inputs: list[Floats]) -> list[Floats]:
        return [middle(inputs[0]), np.zeros((*inputs[1].shape[:-1], 1))]

    def features(self, *centred: Floats) -> list[Floats]:
        x, other = centred
        return [x * other, x * (1 - other), other]

    def value(self, means: Means, frame: Frame) -> Floats:
        return means[0] / means[2] - means[1] / (1 - means[2])

    def gradient(self, means: Means, frame: Frame) -> list[Real]:
        share, rest = means[2], 1 - means[2]
        return [1 / share, -1 / rest, -means[0] / share**2 - means[1] / rest**2]

    def rounding(self, estimate: Floats, means: Means, frame: Frame) -> Floats:
        return 2 * frame.roundings[0]

    def _groups(self, population: Population, n: int) -> list[tuple[Law, float]] | None:
        """For the reference and the other: the law, and the variance of its sample mean."""
        if not isinstance(population, Grouped):
            return None
        groups = population.groups(self.names[0], n)
        return [groups[label_text(label)] for label in self._labels] if groups else None

    def truth(self, population: Population) -> Truth | None:
        groups = self._groups(population, population.rows.n if isinstance(population, Finite) else 4)
        if groups is None:
            return super().truth(population)
        (reference, _), (other, _) = groups
        difference = other.mean - reference.mean
        require(np.isfinite(difference), "a group has no finite mean")
        return Truth(np.array([difference]))

    def true_se(self, population: Population, n: int) -> float | None:
        groups = self._groups(population, n)
        variance = sum(of_mean for _, of_mean in groups) if groups else np.nan
        return np.sqrt(variance) if np.isfinite(variance) else None

    def bind(self, samples: Samples) -> SmoothFit:
        return WelchFit(self, samples)


class WelchFit(SmoothFit):
    """Each group has its own variance, with divisor m - 1 for its m rows."""

    @cached_property
    def _group_moments(self) -> Floats:
        other, reference, share = self.features
        return np.stack([other, other**2, share, reference, reference**2], axis=-1)

    def _parts(self, moments: Floats, frame: Frame) -> list[tuple[Floats, Floats]]:
        """For each group, the variance of its mean and its degrees of freedom."""
        parts = []
        for total, square, share in ((*moments[:2], moments[2]), (*moments[3:], 1 - moments[2])):
            freedom = np.rint(share * frame.n) - 1
            parts.append((frame.spread(total / share, square / share) / freedom, freedom))
        return parts

    @cached_property
    def _own_parts(self) -> list[tuple[Floats, Floats]]:
        return self._parts(self._group_moments.mean(axis=1).T[..., None], self.frame)

    @cached_property
    def se(self) -> Floats:
        return np.sqrt(self._own_parts[0][0] + self._own_parts[1][0])

    @property
    def degrees_of_freedom(self) -> Floats:
        """Satterthwaite's."""
        (first, first_freedom), (second, second_freedom) = self._own_parts
        share = np.nan_to_num(first / (first + second))
        return 1 / (share**2 / first_freedom + (1 - share) ** 2 / second_freedom)

    def evaluate_se(self, resamples: Resamples) -> Floats:
        if isinstance(resamples, Replaced):
            return Fit.evaluate_se(self, resamples)
        moments = resamples.means(self._group_moments[resamples.tile.experiments])
        (first, _), (second, _) = self._parts(moments, self.frame_of(resamples))
        return np.sqrt(first + second)[:, None]
