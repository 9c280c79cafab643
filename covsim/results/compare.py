"""Paired differences between cells that saw the same samples."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Literal, NamedTuple, get_args

import numpy as np
import pandas as pd
from scipy import special

from covsim.contracts import Floats, Mask, Numbers
from covsim.errors import InputError, unknown
from covsim.results.inference import holm, mcnemar
from covsim.results.manifest import Manifest
from covsim.results.measures import Measure
from covsim.results.reducers import Average, Measured
from covsim.results.rows import rows_of
from covsim.results.scores import Scores
from covsim.results.store import Store
from covsim.runner.piece import Piece
from covsim.study.cell import Cell

By = Literal["method", "statistic", "scheme", "B"]
OF_A_FIT = 1e-10  # relative to a value: the rounding of code that covsim cannot see into


class Difference(NamedTuple):
    """[K] a measure in one cell, less that in another; its error; and a two-sided p-value."""

    value: Floats
    mcse: Floats
    p: Floats


class Pair:
    """Two cells that saw the same samples. Its K terms are those that both have, or the only one of each."""

    def __init__(self, store: Store, one: Cell, baseline: Cell, most: int | None = None) -> None:
        self.store = store
        self.one = one
        self.baseline = baseline
        self.stop = min(one.experiments, baseline.experiments)
        if most and not one.is_exact:
            self.stop = min(self.stop, most)
        place_of = {term: place for place, term in enumerate(baseline.terms)}
        if len(one.terms) == len(baseline.terms) == 1 and one.labels.statistic != baseline.labels.statistic:
            place_of = {one.terms[0]: 0}
        self.ours = [place for place, term in enumerate(one.terms) if term in place_of]
        self.theirs = [place_of[one.terms[place]] for place in self.ours]
        self.experiments = 0  # that both have, once they have been gone through

    def _pieces(self) -> Iterator[tuple[Piece, Piece]]:
        ones = self.store.blocks(self.one.key, self.stop)
        others = self.store.blocks(self.baseline.key, self.stop)
        a, b = next(ones, None), next(others, None)
        while a and b:
            start, end = max(a.start, b.start), min(a.stop, b.stop)
            if start < end:
                yield a.cut(start, end), b.cut(start, end)
            if a.stop <= b.stop:
                a = next(ones, None)
            else:
                b = next(others, None)

    def _scores(self) -> Iterator[tuple[Scores, Scores]]:
        self.experiments = 0
        for a, b in self._pieces():
            self.experiments += a.shape[0]
            yield Scores(a, self.one), Scores(b, self.baseline)

    def _gap(self, ours: Floats, theirs: Floats) -> Floats:
        return np.subtract(ours[:, self.ours], theirs[:, self.theirs], dtype=float)

    def _is_rounding(self, a: Floats, b: Floats, ours: Scores, theirs: Scores) -> Mask:
        """Whether their values differ by rounding alone, which would be found "significant"."""
        of_data = ours["rounding"][:, self.ours] + theirs["rounding"][:, self.theirs]
        size = np.minimum(np.abs(a[:, self.ours]), np.abs(b[:, self.theirs]))
        return np.abs(self._gap(a, b)) <= of_data + OF_A_FIT * np.nan_to_num(size, posinf=0)

    def differences(self, measures: Collection[Measure]) -> dict[str, Difference]:
        """For those measures whose inputs both cells have. An experiment counts where both have a value."""
        pairings: dict[str, _Pairing] = {}
        with np.errstate(all="ignore"):
            for ours, theirs in self._scores():
                for measure in (one for one in measures if one.inputs <= ours.names & theirs.names):
                    a, b = measure.values(ours), measure.values(theirs)
                    gap = self._gap(a, b)
                    if "estimate" in measure.inputs:
                        gap[self._is_rounding(ours.error, theirs.error, ours, theirs)] = 0
                    elif measure.in_units:
                        gap[self._is_rounding(a, b, ours, theirs)] = 0
                    pairings.setdefault(measure.name, _Pairing(measure)).add(gap, ours.weights)
            return {name: pairing.result() for name, pairing in pairings.items()}

    def _errors(self) -> Iterator[tuple[Floats, Floats | None]]:
        """[E, 2 K] both cells' errors side by side, in the experiments where both have one; and any weights."""
        for ours, theirs in self._scores():
            both = np.array([ours.error[:, self.ours], theirs.error[:, self.theirs]])
            yield np.hstack(list(np.where(np.isnan(both).any(axis=0), np.nan, both))), ours.weights

    def relative_precision(self) -> Measured:
        """The baseline's variance over this cell's, less 1. The error is by the delta method on the two together."""
        errors, influence = Average(), Average()
        with np.errstate(all="ignore"):
            for values, weights in self._errors():
                errors.add(values, weights)
            variances = errors.squares / errors.count
            for values, weights in self._errors():
                influence.add(np.subtract(*np.hsplit((values - errors.mean) ** 2 / variances, 2)), weights)
            ours, theirs = np.split(np.asarray(variances), 2)
            return Measured(theirs / ours - 1, theirs / ours * influence.result().mcse)


class _Pairing:
    """One measure's differences, experiment by experiment."""

    def __init__(self, measure: Measure) -> None:
        self.measure = measure
        self.average = Average()
        self.is_of_events = True  # as for a share, or a method's own true or false
        self.gained: Numbers = np.array(0)
        self.lost: Numbers = np.array(0)

    def add(self, differences: Floats, weights: Floats | None) -> None:
        self.average.add(differences, weights)
        self.is_of_events = self.is_of_events and bool(np.isin(differences[~np.isnan(differences)], (-1, 0, 1)).all())
        if self.is_of_events:
            self.gained = self.gained + (differences > 0).sum(axis=0)
            self.lost = self.lost + (differences < 0).sum(axis=0)

    def result(self) -> Difference:
        value, mcse = self.average.result()
        if self.average.is_exact:
            p = np.full(value.shape, np.nan)
        elif self.is_of_events:  # exact, since two methods may disagree only rarely
            p = mcnemar(self.gained, self.lost)
        else:
            p = np.where(value == 0, 1, 2 * special.stdtr(self.average.count - 1, -np.abs(value / mcse)))
        if "estimate" in self.measure.inputs:  # where two methods share their estimate, there is nothing to test
            p = np.where((value == 0) & (mcse == 0), np.nan, p)
        return Difference(value, mcse, p)


def pairs_with(one: Cell, other: Cell) -> bool:
    """Enumerated and drawn samples are not the same experiments."""
    return one.is_exact == other.is_exact


def _matches(one: Cell, baseline: Cell, by: By) -> bool:
    """The method, scheme and B must match where both have them, but for the one that is compared."""
    labels = [
        (getattr(one.labels, name), getattr(baseline.labels, name)) for name in ("method", "scheme", "B") if name != by
    ]
    return pairs_with(one, baseline) and all(a is None or b is None or a == b for a, b in labels)


def _pairs(manifest: Manifest, baseline: object, by: By) -> list[tuple[Cell, Cell]]:
    cells = [cell for cell in manifest.cells if getattr(cell.labels, by) is not None]
    values = {cell: str(getattr(cell.labels, by)) for cell in cells}
    if str(baseline) not in values.values():
        raise unknown(f"baseline {by}", baseline, set(values.values()))
    baselines = defaultdict(list)
    for cell in (cell for cell in cells if values[cell] == str(baseline)):
        baselines[cell.labels._replace(statistic="").setting].append(cell)
    pairs = []
    for cell in (cell for cell in cells if values[cell] != str(baseline)):
        found = [base for base in baselines[cell.labels._replace(statistic="").setting] if _matches(cell, base, by)]
        same = [base for base in found if base.labels.statistic == cell.labels.statistic]
        may_cross = by == "statistic" or (by == "method" and manifest.config.get("estimand"))
        pairs += [(cell, base) for base in (found if may_cross and not same else same)]
    return pairs


def compare(manifest: Manifest, store: Store, baseline: object, by: By, measures: Sequence[Measure]) -> pd.DataFrame:
    """A row for each term of each cell that can be paired with the `baseline`, which is a value of the label `by`."""
    if by not in get_args(By):
        raise unknown("axis to compare by:", by, get_args(By), "Along any other, the samples differ.")
    firsts = dict(zip(manifest.cells, np.cumsum([0, *(len(cell.terms) for cell in manifest.cells)]), strict=False))
    places, rows = [], []
    for cell, base in _pairs(manifest, baseline, by):
        pair = Pair(store, cell, base)
        differences = pair.differences(measures) if pair.ours else {}
        gain = pair.relative_precision() if "bias" in differences else None
        against = {f"baseline_{name}": getattr(base.labels, name) for name in ("statistic", "scheme", "B")}
        for k, place in enumerate(pair.ours):
            row = {"baseline": getattr(base.labels, by), **against, "experiments": pair.experiments}
            for name, (value, mcse, p) in differences.items():
                row |= {f"{name}_difference": value[k], f"{name}_difference_mcse": mcse[k], f"{name}_p": p[k]}
            if gain:
                row |= {"relative_precision": gain.value[k], "relative_precision_mcse": gain.mcse[k]}
            places.append(firsts[cell] + place)
            rows.append(row)
    if not rows:
        raise InputError(f"No other {by} shares its samples with {baseline}, so there is nothing to compare.")

    names = [one.name for one in measures]
    numbers = [name + end for name in names for end in ("_difference", "_difference_mcse", "_p")]
    columns = ["baseline", *against, "experiments", *numbers, "relative_precision", "relative_precision_mcse"]
    table = pd.DataFrame(rows, columns=columns).astype({"baseline_B": "Int64"})
    p = table[[f"{name}_p" for name in names]].to_numpy(float)
    table[[f"{name}_p_holm" for name in names]] = holm(p.ravel()).reshape(p.shape)
    before, after = (labels.take(places).reset_index(drop=True) for labels in rows_of(manifest))
    return pd.concat([before, table, after], axis=1)
