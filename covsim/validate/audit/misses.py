"""The tests that a comparison must pass.

The function is off where it lies to one side of the bands on average, or further from them than the other runs do.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from covsim.contracts import Floats
from covsim.validate.audit.comparison import FALSE_ALARM, RANKS, SLACK, Comparison, average, critical, mean_and_error

WILD = 1.0  # standard errors
SINGLE_SLACK = 0.016  # standard errors, for one sample where nothing is random
RULE_SLACK = 0.4  # ranks by which one rule's reading may differ from cell to cell


class Miss(NamedTuple):
    """A test that the function fails, at the places of a quantity, a level and a term of a batch."""

    kind: Literal["off", "single", "scatter", "wild"]
    comparison: Comparison
    place: tuple[int, int, int]
    size: float
    error: float
    pooled: int = 1  # batches, of which that comparison shows it best


class _Part(NamedTuple):
    """One comparison's share of a test."""

    comparison: Comparison
    place: tuple[int, int, int]
    sign: int = 1

    def of(self, values: Floats) -> Floats:
        quantity, level, term = self.place
        return values[..., quantity, level, :, term]


def _excess(parts: Sequence[_Part], each: Sequence[Floats], tests: int) -> float:
    """How far the mean of those values lies beyond what chance allows, in its own errors."""
    noise = float(np.sqrt(np.mean([part.comparison.noise[part.place] ** 2 for part in parts])))
    margin = SLACK + max(part.comparison.drift for part in parts) * noise
    beyond = np.concatenate(each)
    count = int(np.count_nonzero(~np.isnan(beyond)))
    size, error = mean_and_error(beyond)
    # A jump that is too rare to have shown in the function's own spread shows in that of the reference's runs.
    return (size - margin) / max(error, noise / np.sqrt(max(count, 1)), 1e-12) - critical(tests, count)


def _off_in(parts: Sequence[_Part], clearest: _Part) -> Miss:
    size, error = mean_and_error(np.concatenate([part.sign * part.of(part.comparison.gap) for part in parts]))
    return Miss("off", clearest.comparison, clearest.place, clearest.sign * size, error, len(parts))


def _off(parts: Sequence[_Part], tests: int) -> Miss | None:
    """Whether it lies to one side on average."""
    for direction in (1, -1):
        each = [part.of(part.comparison.over if part.sign == direction else part.comparison.under) for part in parts]
        if _excess(parts, each, tests) > 0:
            return _off_in(parts, parts[int(np.argmax([mean_and_error(one)[0] for one in each]))])
    return None


def _without_one_rule(comparisons: Sequence[Comparison], tests: int) -> Iterator[Miss]:
    """Each cell may lie within its band, and yet no one reading of the quantiles serve for all of them."""
    plain = [one for one in _pooled(comparisons) if len(one.variants) == 3 and one.quantities != ["p"]]
    for place in plain[0].places if plain else ():
        groups: dict[tuple[int, bool], list[_Part]] = {}
        for one in plain:
            groups.setdefault((one.batch.samples.n, bool(one.is_mirrored[place[2]])), []).append(_Part(one, place))

        def excess(parts: list[_Part], ranks: float) -> float:
            ends = [
                [part.of(part.comparison.gap_at(ranks + step)) for step in (-RULE_SLACK, RULE_SLACK)] for part in parts
            ]
            over, under = [np.minimum(*pair) for pair in ends], [-np.maximum(*pair) for pair in ends]
            return max(_excess(parts, over, tests), _excess(parts, under, tests))

        readings = sorted(np.linspace(-RANKS, RANKS, 13), key=abs)
        if not any(all(excess(parts, ranks) <= 0 for parts in groups.values()) for ranks in readings):
            parts = max(groups.values(), key=lambda parts: excess(parts, 0))
            yield _off_in(parts, parts[0])


def _scattered(parts: Sequence[_Part], tests: int) -> Miss | None:
    """Whether it lies further from the bands than the most distant of the right variants does."""
    first = parts[0].comparison
    if first.is_exact or not first.reference.method.is_random:
        return None
    yours, rivals = [], []
    for part in parts:
        variants = np.array([average(runs) for runs in part.of(part.comparison.rivals)])
        rivals.append(variants[np.argmax(np.nan_to_num(average(variants.T)))])
        yours.append(average(part.of(part.comparison.distances)))
    allowed = first.allowance.scatter + max(part.comparison.drift for part in parts) / 2
    excess = np.concatenate(yours) - allowed * np.concatenate(rivals)
    size, error = mean_and_error(excess)
    if size <= SLACK / 2 + critical(tests, int(np.count_nonzero(~np.isnan(excess)))) * error:
        return None
    clearest = parts[int(np.argmax([mean_and_error(one)[0] for one in yours]))]
    return Miss("scatter", clearest.comparison, clearest.place, *mean_and_error(np.concatenate(yours)), len(parts))


def _single(part: _Part) -> Miss | None:
    if not part.comparison.is_exact:
        return None
    distances = part.of(part.comparison.distances)[0]
    wrong = distances[distances > SINGLE_SLACK]
    return Miss("single", part.comparison, part.place, float(wrong.mean()), 0.0) if len(wrong) else None


def _pooled(comparisons: Sequence[Comparison]) -> list[Comparison]:
    return [one for one in comparisons if not one.batch.change and not one.rounding_breaks_ties]


def _pools(comparisons: Sequence[Comparison]) -> Iterable[list[_Part]]:
    """The battery's batches of one n, and of all, for faults that are too small to show in any one of them."""
    pools: dict[tuple[object, ...], list[_Part]] = {}
    for one in _pooled(comparisons):
        for quantity, level, term in one.places:
            is_turned = bool(one.is_mirrored[term]) and one.quantities[:2] == ["low", "high"] and quantity < 2
            part = _Part(one, (quantity, level, term), -1 if is_turned else 1)
            for n in (one.batch.samples.n, None):
                pools.setdefault((1 - quantity if is_turned else quantity, level, term, n), []).append(part)
    return (parts for parts in pools.values() if len(parts) > 1)


def _wild(comparisons: Sequence[Comparison]) -> Miss | None:
    """Gross errors that are too rare to move a mean: outcomes far from every band, more often than right ones are."""
    count = expected = total = 0
    miss = None
    for one in (one for one in comparisons if not one.is_exact and one.reference.method.is_random):
        level = int(np.argmin(one.batch.levels))
        is_wild = (one.distances[:, :, level] >= WILD).all(axis=0)
        count += int(is_wild.any(axis=(0, 2)).sum())
        # Being far from the next run alone is more common than being far from all, which errs on the safe side.
        expected += int((one.rivals[:, 0, :, level] >= WILD).any(axis=(0, 1, 3)).sum())
        total += is_wild.shape[1]
        if is_wild.any() and miss is None:
            quantity, _, term = np.argwhere(is_wild)[0].tolist()
            miss = Miss("wild", one, (quantity, level, term), 0.0, 0.0)
    if miss is None or special.bdtr(expected, count + expected, 1 / 3) >= FALSE_ALARM * 10:
        return None
    share = 100 * count / total
    return miss._replace(size=share, error=float(np.sqrt(share * (100 - share) / total)))


def misses(comparisons: Sequence[Comparison]) -> Iterator[Miss]:
    """Lazily, so that a reference which does not fit is soon given up."""
    tests = 2 * sum(len(one.quantities) * len(one.batch.levels) * len(one.batch.cells[0].terms) for one in comparisons)
    is_clean = True
    for one in comparisons:
        for part in (_Part(one, place) for place in one.places):
            if miss := _off([part], tests) or _single(part) or _scattered([part], tests):
                is_clean = False
                yield miss
    if is_clean:
        found = [_off(parts, tests) or _scattered(parts, tests) for parts in _pools(comparisons)]
        yield from list(filter(None, [*found, _wild(comparisons)])) or _without_one_rule(comparisons, tests)
