"""A run set against its baseline, cell by cell."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from covsim.report import formats
from covsim.validate.baselines import unpaired
from covsim.validate.baselines.lines import KEY, Key, Line, Lines, Raised, percentile_in
from covsim.validate.baselines.paired import Pairing, pairing
from covsim.wording import counted

FALSE_ALARM = 1e-3


@dataclass(frozen=True)
class Verdict:
    """`changes` has a line for each thing that moved, or for a cell that only one side has."""

    summary: str
    changes: list[str] = field(default_factory=list)
    traceback: str = ""  # of the first exception that the baseline lacks

    @property
    def passed(self) -> bool:
        """Whether nothing moved."""
        return not self.changes

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        lines = [self.summary, *self.changes[:40]]
        if len(self.changes) > 40:
            lines.append(f"... and {len(self.changes) - 40:,} more.")
        return "\n".join([*(formats.wrapped(line, "    ") for line in lines), self.traceback]).rstrip()


def _name(key: Key) -> str:
    named = zip(KEY, key, strict=True)
    return ", ".join(
        f"{k}={v}" if k in ("n", "B", "level", "side", "null_value") else v for k, v in named if v not in ("", "value")
    )


def new_exceptions(before: Lines, now: Lines) -> Iterator[tuple[str, Raised]]:
    """Those that the cell's line in the baseline lacks, each in words. Format 1 tells only whether anything failed."""
    for key, line in now.items():
        old = before.get(key)
        if old and not old.trace and old.values["failed"]:
            continue
        for kind, raised in line.raised.items():
            if not (old and old.trace and kind in old.trace.exceptions):
                count = f"{len(raised.experiments):,} of {counted(raised.cell.experiments, 'experiment')}"
                yield f"{_name(key)}: an exception that is not in the baseline, in {count}: {raised.first}.", raised


def _is_identical(old: Line, new: Line, pair: Pairing | None) -> bool:
    if old.trace and old.experiments:
        same_shares = all(unpaired.is_same(name, old, new) for name in old.values if not percentile_in(name))
        return bool(pair and pair.is_identical and old.experiments == new.experiments and same_shares)
    return all(unpaired.is_same(name, old, new) for name in old.values) and (not pair or pair.is_identical)


def _is_left_to_chance(old: Line, new: Line, pair: Pairing | None) -> bool:
    return bool(old.experiments) and not (pair and pair.is_settled and old.experiments == new.experiments)


def _moved(old: Line, new: Line, pair: Pairing | None, alpha: float) -> list[str]:
    if bool(old.experiments) != bool(new.experiments):
        return ["exact on one side and simulated on the other"]
    names = [name for name, p in unpaired.p_values(old, new) if p <= alpha]
    singly = list(pair.changes(alpha)) if pair else []
    if singly:
        headline = (name for name in ("coverage", "rejection") if name in old.values)
        names = [*(name for name in headline if not unpaired.is_same(name, old, new)), *names]
    return [*(unpaired.change(name, old, new) for name in dict.fromkeys(names)), *singly]


def compare(before: Lines, now: Lines) -> Verdict:
    """The false-alarm rate is shared among all tests, by Bonferroni's rule."""
    shared = {key: (before[key], now[key], pairing(before[key], now[key])) for key in now if key in before}
    tests = sum(len(old.values) + (pair.tests if pair else 0) for old, _, pair in shared.values())
    alpha = FALSE_ALARM / max(tests, 1)
    changes = [(key, f"{_name(key)}: in the baseline, but not in this run.") for key in before if key not in now]
    changes += [(key, f"{_name(key)}: in this run, but not in the baseline.") for key in now if key not in before]
    changes += [(key, text) for key in shared for text, _ in new_exceptions(before, {key: now[key]})]
    differing = {key: cell for key, cell in shared.items() if not _is_identical(*cell)}
    for key, cell in differing.items():
        if moved := _moved(*cell, alpha):
            changes.append((key, f"{_name(key)}: {'; '.join(moved)}."))

    cells, failing = len(before | now), len({key for key, _ in changes})
    if not changes and not differing:
        how = "experiment by experiment" if all(old.trace for old in before.values()) else "in the figures that it has"
        return Verdict(f"PASS: {cells:,} cell(s) are identical to the baseline, {how}.")
    parts = [f"FAIL: {failing:,} of {cells:,} cell(s) differ." if changes else f"PASS: {cells:,} cell(s) agree."]
    if not changes and len(differing) < cells:
        parts.append(f"Of them, {cells - len(differing):,} are identical.")
    by_chance = [(old, new) for old, new, pair in differing.values() if _is_left_to_chance(old, new, pair)]
    if by_chance:
        parts.append(
            f"Chance has a part in {len(by_chance):,}, and is allowed for at a false-alarm rate of 1 in 1,000."
        )
        parts.append(unpaired.sensitivity(by_chance, alpha))
    elif differing:
        parts.append("The samples are the same and the code draws no random numbers, so none of it is chance.")
    return Verdict(" ".join(filter(None, parts)), [text for _, text in changes])
