"""Comparing a function's limits with covsim's, on the same samples of each population, n and level."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import special

from covsim.api.result import Result
from covsim.contracts import Floats, Mask, Messages, Samples
from covsim.results.inference import mcnemar
from covsim.results.scores import Scores
from covsim.runner.piece import Piece
from covsim.study.cell import PlannedCell
from covsim.study.labels import phrase
from covsim.validate.audit.findings import Example, Finding, sized

FALSE_ALARM = 1e-4  # for each kind of check, over all cells
FAR = 2.0  # standard errors; differences are cut off here, so that a few wild limits cannot hide the rest
SIDES = ("lower", "upper")


@dataclass
class Arm:
    """One method's limits in one cell."""

    scores: Scores
    k: int

    def column(self, name: str) -> Floats:
        """[R] one of its outcomes; NaN if it has none of that name."""
        return self.scores.piece.numbers(name)[:, self.k]

    def messages(self, name: str) -> Messages:
        """[R] its failures or its warnings."""
        return self.scores.piece.messages(name)[:, self.k]

    @property
    def limits(self) -> Floats:
        """[2, R]"""
        return np.array([self.column("low"), self.column("high")])

    @property
    def misses(self) -> Mask:
        """[2, R] by the lower limit, and by the upper."""
        return np.array([self.scores.too_high[:, self.k], self.scores.too_low[:, self.k]])


@dataclass
class Matchup:
    """One term of the subject's `cell`, with every method's limits on the same samples."""

    cell: PlannedCell
    term: str
    arms: dict[str, list[Arm]] = field(default_factory=lambda: defaultdict(list))  # by method; one for each B

    @property
    def population(self) -> str:
        """Its label."""
        return self.cell.labels.population

    @property
    def level(self) -> float:
        """Of its intervals."""
        return self.cell.labels.level

    @property
    def name(self) -> str:
        """As in "tied, n=10, 95%"."""
        return phrase(self.cell.labels.pick("population", "n", "level") | {"term": self.term})

    def example(self, experiment: int, yours: Arm, reference: Arm | None) -> Example:
        """That experiment's sample, with the limits of both."""
        sample = self.cell.source.samples(range(experiment, experiment + 1))
        due = reference.limits[:, experiment] if reference else None
        return example_of(sample, self.level, yours.limits[:, experiment], due)


def example_of(sample: Samples, level: float, yours: Floats, reference: Floats | None) -> Example:
    """From a batch of one sample, and pairs of limits."""
    columns = {name: column[0].tolist() for name, column in sample.columns.items()}
    return Example(columns, level, yours.tolist(), None if reference is None else reference.tolist())


def matchups_of(*results: Result) -> list[Matchup]:
    """One for each population, n, level and term of these results, the first of which is the subject's."""
    matchups: dict[tuple[object, ...], Matchup] = {}
    for result in results:
        for cell in result.study.cells:
            scores = Scores(Piece.join(list(result.store.blocks(cell.key, cell.experiments))), cell)
            scores.require_limits("An audit")
            for k, term in enumerate(cell.terms):
                matchup = matchups.setdefault((*cell.labels.setting, term), Matchup(cell, term))
                matchup.arms[cell.labels.method].append(Arm(scores, k))
    return list(matchups.values())


def unit_of(reference: Floats, estimate: Floats, level: float, bootstrap_se: Floats) -> Floats:
    """[R] the standard error that differences are measured in; NaN where the sample has none."""
    unit = (reference[1] - reference[0]) / (2 * special.ndtri((1 + level) / 2))
    unit = np.where(np.isfinite(bootstrap_se) & (bootstrap_se > 0), bootstrap_se, unit)
    usable = np.isfinite(unit) & (unit > 0)
    typical = np.median(unit[usable]) if usable.any() else np.nanstd(estimate) or np.nan
    return np.where(usable, unit, typical)


def gaps(limits: Floats, reference: Floats, unit: Floats) -> Floats:
    """[2, R] in standard errors; NaN where either gave no interval."""
    return np.where(limits == reference, 0, np.clip((limits - reference) / unit, -FAR, FAR))


def mean_and_error(values: Floats) -> tuple[float, float]:
    """Without the NaNs; zeros if there are too few to tell."""
    values = values[~np.isnan(values)]
    return (float(values.mean()), float(values.std(ddof=1) / np.sqrt(len(values)))) if len(values) >= 10 else (0.0, 0.0)


def beyond(differences: Sequence[Floats], z: float, margin: float) -> tuple[float, float] | None:
    """The smallest mean difference and its error, if it is clearly on the same side of every variant."""
    found = [mean_and_error(values) for values in differences]
    same_side = len({mean > 0 for mean, _ in found}) == 1
    if same_side and all(abs(mean) > z * error + margin for mean, error in found):
        return min(found, key=lambda pair: abs(pair[0]))
    return None


def critical(tests: int) -> float:
    """The z beyond which one of so many tests raises the alarm."""
    return float(-special.ndtri(FALSE_ALARM / (2 * tests)))


def typical(values: Floats, target: float) -> int:
    """An experiment that shows a difference as it mostly is, a little on the clear side."""
    return int(np.nanargmin(np.abs(np.nan_to_num(values, nan=1e9) - 1.5 * target)))


class Comparison:
    """The subject against the `variants` of one convention."""

    def __init__(self, matchup: Matchup, subject: str, variants: list[str]) -> None:
        self.matchup = matchup
        self.yours = matchup.arms[subject][0]
        self.arms = [arm for name in variants for arm in matchup.arms[name]]
        self.names = [name for name in variants for _ in matchup.arms[name]]
        self.reference = self.arms[0]
        estimate = self.reference.column("estimate")
        se = self.reference.column("bootstrap_se")
        self.unit = unit_of(self.reference.limits, estimate, matchup.level, se)
        self.gaps = [gaps(self.yours.limits, arm.limits, self.unit) for arm in self.arms]

    def limit_findings(self, z: float, margin: float, is_exact: bool) -> Iterator[Finding]:
        """A limit that lies over `z` errors and the `margin` to one side of every variant's."""
        for side, name in enumerate(SIDES):
            own = [gap[side] for gap in self.gaps]
            if found := beyond(own, z, margin):
                words = f"lies {sized(abs(found[0]), found[1])} standard errors too {'high' if found[0] > 0 else 'low'}"
                shown = typical(own[0], found[0])
            elif is_exact and (wrong := np.abs(own[0]) > 4 * margin).any():
                # With no randomness on either side, one sample is proof.
                found = (float(np.abs(own[0][wrong]).mean()), 0.0)
                words = f"is off by {sized(*found)} standard errors in {wrong.sum()} of {len(wrong)} samples"
                shown = int(np.nanargmax(np.abs(own[0])))
            else:
                continue
            example = self.matchup.example(shown, self.yours, self.reference)
            yield Finding("limits", True, f"{self.matchup.name}: the {name} limit {words}", *found, example)

    def tail_findings(self, tests: int) -> Iterator[Finding]:
        """A side on which it misses more often, or less often, than every variant."""
        both = ~np.isnan(self.gaps[0][0])
        for side, words in enumerate(("too high", "too low")):
            differences = [(self.yours.misses[side].astype(float) - arm.misses[side])[both] for arm in self.arms]
            counts = [((d > 0).sum(), (d < 0).sum()) for d in differences]
            clear = all(mcnemar(*pair) < FALSE_ALARM / tests for pair in counts)
            if clear and len({more > fewer for more, fewer in counts}) == 1:
                size, error = (100 * x for x in mean_and_error(differences[0]))
                shares = [f"{arm.misses[side][both].mean():.1%}" for arm in (self.yours, self.reference)]
                text = (
                    f"{self.matchup.name}: {shares[0]} of the intervals are {words}, not "
                    f"{shares[1]}; a gap of {sized(size, error)} points"
                )
                shown = int(np.flatnonzero(both)[np.argmax(differences[0] * np.sign(size))])
                yield Finding("tails", True, text, size, error, self.matchup.example(shown, self.yours, self.reference))

    def distances(self) -> Floats:
        """For each variant, the squared mean gaps, beyond what chance would give."""
        found = np.array([[mean_and_error(side) for side in gap] for gap in self.gaps])
        return (found[..., 0] ** 2 - found[..., 1] ** 2).sum(axis=1)


def wild_findings(comparisons: list[Comparison], rerun: str) -> Iterator[Finding]:
    """Gross errors that are too rare to move a mean: limits far from every variant's, more often than a rerun's."""
    top = max(c.matchup.level for c in comparisons)
    chosen = [c for c in comparisons if c.matchup.level == top and c.matchup.arms[rerun]]

    def wild(c: Comparison, arm: Arm) -> Mask:
        return np.all([np.abs(gaps(arm.limits, other.limits, c.unit)) >= FAR for other in c.arms], axis=0).any(axis=0)

    yours = [wild(c, c.yours) for c in chosen]
    count, total = sum(mask.sum() for mask in yours), sum(map(len, yours))
    expected = sum(np.any([wild(c, arm) for arm in c.matchup.arms[rerun]], axis=0).sum() for c in chosen)
    # Against three times the rerun's rate, since the cells of one n may be drawn from the same rows.
    if count and special.bdtr(expected, count + expected, 0.25) < FALSE_ALARM:
        c, mask = next((c, mask) for c, mask in zip(chosen, yours, strict=True) if mask.any())
        text = (
            f"in {count:,} of {total:,} samples a limit is {FAR:g} standard "
            f"errors or more off; chance explains {expected}"
        )
        size = 100 * count / total
        example = c.matchup.example(int(mask.argmax()), c.yours, c.reference)
        yield Finding("scatter", True, text, size, float(np.sqrt(size * (100 - size) / total)), example)
