"""The unit of a study: one method, at one level, on one statistic's samples."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from covsim.contracts import Floats, Method, Question, Samples, Scheme, Statistic, Traits
from covsim.study.labels import AT_TRUTH, Labels
from covsim.study.sources import Source
from covsim.wording import shortened


@dataclass(frozen=True, eq=False, kw_only=True)
class Cell:
    """All that is needed to measure and report its experiments. This is data, and is stored as JSON.

    It has a row of the summary for each of its terms.
    """

    key: str  # a hash of all that its numbers depend on
    labels: Labels
    swept: Mapping[str, object] = field(default_factory=dict)  # parameters, as in {"population.sigma": 2}
    terms: Sequence[str]
    truth: Sequence[float | None]  # None if it is not known; or, where it is drawn, if its mean is not
    truth_mcse: Sequence[float]
    has_drawn_truth: bool = False  # each experiment has its own for some terms, of which `truth` holds the means
    bounds: Sequence[Sequence[float | None]]  # the least and the greatest legal value of each term
    experiments: int
    user_code: Sequence[str] = ()  # the components that are the user's own, as in "method mine"
    chances: Sequence[float] | None = None  # of each sample, where they are enumerated
    traits: Traits = field(default_factory=dict)
    is_yardstick: bool = False  # its method is one that nobody could use on real data

    @property
    def has_truth(self) -> bool:
        """A test may do without."""
        return self.has_drawn_truth or None not in self.truth

    @property
    def has_simulated_truth(self) -> bool:
        """Whether its truth has a Monte Carlo error."""
        return any(self.truth_mcse)

    @property
    def is_exact(self) -> bool:
        """Whether its samples are enumerated, and not drawn."""
        return self.chances is not None

    @cached_property
    def weights(self) -> Floats | None:
        """The `chances`, as an array."""
        return None if self.chances is None else np.array(self.chances)


@dataclass(frozen=True, eq=False, kw_only=True)
class PlannedCell(Cell):
    """A cell with the components that compute it."""

    source: Source
    statistic: Statistic
    scheme: Scheme | None
    method: Method
    true_se: float | None
    rows: int  # of its first sample, as a guide to the memory that it takes
    places: Sequence[int]  # of its terms, among the statistic's
    drawn_as: Sequence[str]  # for each of its terms, the name under which a sample may carry its truth

    def truths(self, samples: Samples) -> Floats:
        """[E, K] in these experiments."""
        usual = np.broadcast_to(np.array(self.truth, dtype=float), (len(samples), len(self.terms)))
        if not (self.has_drawn_truth and samples.truth):
            return usual
        drawn = samples.truth.of(self.drawn_as)
        return np.where(np.isnan(drawn), usual, drawn)

    def question(self, samples: Samples, levels: Sequence[float] = ()) -> Question:
        """What its method is asked: at its own level, or at those of several cells that differ in nothing else."""
        null_values = None
        if self.labels.null_value is not None and self.method.uses_null_value:
            null_values = np.zeros((len(samples), len(self.statistic.terms)))
            is_truth = self.labels.null_value == AT_TRUTH
            null_values[:, self.places] = self.truths(samples) if is_truth else self.labels.null_value
        question = Question.at(*(levels or [self.labels.level]), side=self.labels.side, null_value=null_values)
        return question._replace(places=self.places)


def simulation_notes(cells: Iterable[Cell]) -> list[str]:
    """The sentence that every output carries if some of its truths were simulated."""
    simulated = (cell.labels for cell in cells if cell.has_simulated_truth)
    named = list(dict.fromkeys(f"{labels.statistic} for {labels.population}" for labels in simulated))
    if not named:
        return []
    which = ", ".join(shortened(named, 4))
    return [f"The truth of {which} was simulated, as the statistic's own value in very large samples."]
