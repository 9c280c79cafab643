"""Which methods are best by some measure, as far as the experiments can tell."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Literal, NamedTuple

from scipy import special

from covsim.results.compare import Pair, pairs_with
from covsim.results.measures import MEASURES
from covsim.results.stored import Stored

MOST_PAIRED = 20_000  # experiments that are gone through for one pair
MOST_SETTINGS_PAIRED = 20  # over more, a plain bound on the errors is sharp enough
Criterion = Literal["width", "mse", "coverage", "power", "size"]


class Entry(NamedTuple):
    """A row of the view. `place` is its index there, and `row` its first in the summary."""

    place: int
    procedure: str
    setting: str
    row: int
    members: int
    n: float  # 0 if it is not known
    level: float
    verdict: str
    test_verdict: str
    null_is: str
    failed: float  # as a share
    coverage: float
    coverage_mcse: float
    width: float
    width_mcse: float
    rejection: float
    rejection_mcse: float
    mse: float
    mse_mcse: float
    bias: float
    bias_mcse: float


def grouped[K: Hashable](entries: Iterable[Entry], key: Callable[[Entry], K]) -> dict[K, list[Entry]]:
    """In the order in which they come."""
    groups: dict[K, list[Entry]] = {}
    for entry in entries:
        groups.setdefault(key(entry), []).append(entry)
    return groups


def by_procedure(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    """Only the procedures that are in all the settings of the commonest one, each with those settings in one order."""
    groups = grouped(entries, lambda entry: entry.procedure)
    settings = [entry.setting for entry in max(groups.values(), key=len, default=[])]
    by_setting = {name: {entry.setting: entry for entry in own} for name, own in groups.items()}
    return {name: [own[one] for one in settings] for name, own in by_setting.items() if own.keys() >= set(settings)}


def _measure_of(criterion: Criterion) -> str:
    return "rejection" if criterion in ("power", "size") else criterion


def _loss(entry: Entry, criterion: Criterion) -> tuple[float, float]:
    """Less is better; with its slope in the measure. Widths and errors count as ratios, so settings weigh alike."""
    value = getattr(entry, _measure_of(criterion))
    if criterion in ("width", "mse"):
        return (math.log(value), 1 / value) if value > 0 else (-1e3, 0.0)
    if criterion == "power":
        return -value, -1.0
    gap = value - (entry.level if criterion == "coverage" else 1 - entry.level)
    return abs(gap), math.copysign(1, gap)


def mean_loss(entries: Sequence[Entry], criterion: Criterion) -> float:
    """Over one procedure's settings."""
    return sum(_loss(entry, criterion)[0] for entry in entries) / len(entries)


def _error_of_gap(stored: Stored, one: Entry, other: Entry, criterion: Criterion, is_paired: bool) -> float:
    """Of the difference of their losses. Unless it `is_paired`, this is a bound, however the two are correlated."""
    name, slopes = _measure_of(criterion), [_loss(entry, criterion)[1] for entry in (one, other)]
    bound = sum(abs(slope) * getattr(entry, f"{name}_mcse") for slope, entry in zip(slopes, (one, other), strict=True))
    (cell, k), (baseline, _) = stored.rows[one.row], stored.rows[other.row]
    if not (is_paired and bound and slopes[0] * slopes[1] > 0 and one.members == 1 and pairs_with(cell, baseline)):
        return bound
    pair = Pair(stored.store, cell, baseline, MOST_PAIRED)
    gap = pair.differences([MEASURES[name]]).get(name)
    return bound if gap is None else min(bound, max(map(abs, slopes)) * float(gap.mcse[pair.ours.index(k)]))


def leaders(stored: Stored, rivals: dict[str, list[Entry]], criterion: Criterion) -> list[str]:
    """The best of `by_procedure` over its settings; and then all that cannot be told from it."""
    losses = {name: mean_loss(own, criterion) for name, own in rivals.items()}
    best, *others = sorted(losses, key=losses.__getitem__)
    z = special.ndtri(1 - 0.05 / max(len(rivals) * (len(rivals) - 1), 1))  # over all pairs
    count = len(rivals[best])

    def is_worse(name: str, is_paired: bool) -> bool:
        pairs = zip(rivals[name], rivals[best], strict=True)
        error = math.hypot(*(_error_of_gap(stored, *pair, criterion, is_paired) for pair in pairs)) / count
        return losses[name] - losses[best] > z * error + 1e-9

    def is_too_slight(name: str) -> bool:
        """Shares that differ in fewer than about z^2 experiments are tied however those fall, so none need be read."""
        cell = stored.rows[rivals[name][0].row][0]
        is_share = criterion not in ("width", "mse") and count == 1 and not cell.is_exact
        gap = losses[name] - losses[best]
        return is_share and gap * cell.experiments <= z**2 * (1 - gap)

    def is_tied(name: str) -> bool:
        if is_worse(name, is_paired=False):
            return False
        return count > MOST_SETTINGS_PAIRED or is_too_slight(name) or not is_worse(name, is_paired=True)

    return [best, *filter(is_tied, others)]
