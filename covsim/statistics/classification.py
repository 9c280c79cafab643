"""How well scores tell the ones of a column of labels from its zeros."""

from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from covsim import kernels
from covsim.contracts import (
    Columns,
    Estimand,
    Fit,
    Floats,
    Population,
    Reasons,
    Resamples,
    Samples,
    Scheme,
    Setting,
    TermBounds,
    require,
)
from covsim.contracts.estimands import AreaUnderCurve, FScore
from covsim.resamples import LeaveOneOut, Replaced
from covsim.statistics.columns import OnColumns
from covsim.statistics.counting import Ranking, by_counts
from covsim.statistics.pairs import Ratio
from covsim.statistics.proportion import is_binary
from covsim.statistics.ranked import OfRanks, RankedFit


class OfLabels(OnColumns):
    """A statistic of a `label`, which is 1 for a case and 0 otherwise, and a `score`, which is higher for a case."""

    roles: ClassVar[tuple[str, ...]] = ("label", "score")
    needs_counts: ClassVar[bool] = True
    label: str | None = None
    score: str | None = None

    is_symmetric: ClassVar[bool] = False  # in two columns of zeros and ones

    def prepared(self, population: Population, example: Samples) -> Self:
        """Of two columns without names to go by, the labels are the one that holds zeros and ones."""
        columns = example.columns
        if len(columns) != 2 or self.label or self.score or columns.keys() & self.roles:
            return super().prepared(population, example)
        binary = [name for name, x in columns.items() if x.dtype.kind == "f" and is_binary(x).all()]
        if len(binary) == 1:
            (score,) = columns.keys() - binary
            return self.model_copy(update={"label": binary[0], "score": score}).prepared(population, example)
        is_in_order = self.is_symmetric or isinstance(getattr(population, "column", None), list)
        why = f"{' and '.join(binary)} could both be the labels; name them in statistic.{self.kind}.label"
        require(is_in_order or not binary, why)
        return super().prepared(population, example)

    def check(self, setting: Setting) -> None:
        require(
            is_binary(setting.example.columns[self.names[0]]).all(),
            f"the labels (column {self.label!r}) must be 1 for a case and 0 otherwise; "
            f"recode them, or name another column in statistic.{self.kind}.label",
        )

    def bounds(self, population: Population) -> TermBounds:
        return (0, 1)


class Auc(OfLabels, OfRanks):
    """The area under the ROC curve: the chance that a case has a higher `score` than a control, with ties as half."""

    best_methods: ClassVar[tuple[str, ...]] = ("bca",)
    has_se: ClassVar[bool] = True
    undefined_when: ClassVar[str] = "all labels are the same"

    @property
    def estimand(self) -> Estimand:
        return AreaUnderCurve(columns=tuple(self.names))

    def se_suits(self, scheme: Scheme, samples: Samples) -> bool:
        """DeLong's error holds the two counts fixed, so it suits resampling within the labels too."""
        strata = scheme.strata(samples) if scheme.keeps_strata else None
        labels = samples.columns.get(self.names[0])
        if strata is None or labels is None:
            return scheme.independent_rows
        return bool(((strata == strata[:, :1]) == (labels == labels[:, :1])).all())

    def bind(self, samples: Samples) -> Fit:
        return AucFit(self, samples)


class AucFit(RankedFit):
    """Each sample's scores, ranked."""

    def __init__(self, statistic: OfRanks, samples: Samples) -> None:
        super().__init__(statistic, samples)
        self.labels = np.array(self.inputs[0])
        self.is_defined &= is_binary(self.labels)
        self.ranking = Ranking.of(self.inputs[1])

    def _of(self, resamples: Resamples, wants_se: bool) -> Floats:
        rows = resamples.tile.experiments
        order, ends = (part[rows] for part in self.ranking)
        return by_counts(kernels.ranked.auc, resamples, order, ends, self.labels[rows], wants_se)

    def never_stores(self, resamples: Resamples) -> bool:
        return isinstance(resamples, LeaveOneOut) or super().never_stores(resamples)

    @cached_property
    def _left_out(self) -> Floats:
        """[E, n] the area without each row, from the pairs in the right order that the row is part of."""
        as_one, as_zero = (kernels.ranked.midranks(*self.ranking, side) for side in (1 - self.labels, self.labels))
        ones = self.labels.sum(axis=1, keepdims=True)
        own = np.where(self.labels == 1, as_one, ones - as_zero)
        pairs = (ones - self.labels) * (self.samples.n - ones - (1 - self.labels))
        return (own.sum(axis=1, keepdims=True) / 2 - own) / pairs

    def counted(self, resamples: Resamples) -> Floats:
        rows, span = resamples.tile
        if isinstance(resamples, LeaveOneOut):
            return self._left_out[rows, None, span.start : span.stop]
        return self._of(resamples, wants_se=False)

    @cached_property
    def se(self) -> Floats:
        return self.evaluate_se(self.itself)[..., 0]

    @property
    def why_no_se(self) -> Reasons:
        ones = self.labels.sum(axis=1, keepdims=True)
        return {"DeLong's error needs two of each label": np.minimum(ones, self.samples.n - ones) < 2}

    def evaluate_se(self, resamples: Resamples) -> Floats:
        if isinstance(resamples, Replaced):
            return super().evaluate_se(resamples)
        return self.where_defined(self._of(resamples, wants_se=True), resamples)


class F1(OfLabels, Ratio):
    """The harmonic mean of precision and recall, where a `score` of at least `threshold` predicts a case.

    The scores may be predictions of 0 and 1.
    """

    best_methods: ClassVar[tuple[str, ...]] = ("expanded", "bca")
    undefined_when: ClassVar[str] = "there is no case, and none is predicted"
    is_symmetric: ClassVar[bool] = True
    threshold: float | None = None

    @property
    def cut(self) -> float:
        """The `threshold`; by default a half, as suits probabilities."""
        return 0.5 if self.threshold is None else self.threshold

    @property
    def estimand(self) -> Estimand:
        return FScore(columns=tuple(self.names), threshold=self.cut)

    def check(self, setting: Setting) -> None:
        super().check(setting)
        scores = setting.example.columns[self.names[1]]
        require(
            self.threshold is not None or not ((scores < 0) | (scores > 1)).any(),
            f"the scores (column {self.score!r}) are not probabilities, so give statistic.f1.threshold",
        )

    def inputs(self, columns: Columns) -> list[Floats]:
        labels, scores = super().inputs(columns)
        labels = np.where(((labels == 0) | (labels == 1)) & ~np.isnan(scores), labels, np.nan)
        predicted = scores >= self.cut
        return [2 * labels * predicted, labels + predicted]
