"""Holding a function to its nominal level, for an audit with no method to compare it with."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import special

from covsim.contracts.outcomes import LIMITS
from covsim.errors import InputError
from covsim.results.inference import wilson
from covsim.results.scores import Scores
from covsim.validate.audit.batches import Batch
from covsim.validate.audit.findings import WORDS, Finding, sized
from covsim.validate.audit.setup import Setup
from covsim.validate.audit.suspects import one_sided
from covsim.validate.audit.witness import Witness
from covsim.wording import counted


def _is_null_true(batch: Batch, term: int) -> bool:
    """To a hundredth of the estimate's sd."""
    cell = batch.cells[0]
    truth = cell.truth[term]
    if not isinstance(cell.labels.null_value, float) or truth is None:
        return True
    sd = np.nanstd(cell.statistic.compute(batch.samples)[:, cell.places[term]])
    return bool(abs(truth - cell.labels.null_value) <= sd / 100)


def nominal_findings(setup: Setup, batches: list[Batch], at_least: bool) -> Iterator[Finding]:
    """A fault is half as many misses again as the level allows, or half as few (Bradley 1978)."""
    if (end := batches[0].open_end) and all(batch.open_end == end for batch in batches):
        text = f"its {WORDS[end[0]]} is {end[1]:g} for every sample"
        witness = Witness(setup, batches[0], 0, quantity=LIMITS.index(end[0]))
        yield witness.shown_in(Finding("limits", True, text, cause=one_sided(end[0])[1]))
    places = [
        (batch, at, k) for batch in batches for at in range(len(batch.cells)) for k in range(len(batch.cells[at].terms))
    ]
    is_test = setup.quantities == ["p"]
    if is_test and not (places := [place for place in places if _is_null_true(place[0], place[2])]):
        raise InputError("Without like=, a test is held to its size, and its null hypothesis is true of no population.")
    z = float(-special.ndtri(0.01 / len(places)))
    faults, short = [], []
    for batch, at, k in places:
        scores, level = Scores(batch.pieces[at], batch.cells[at]), batch.levels[at]
        failed = scores.failed[:, k]
        is_right = ~(scores.rejected[:, k] | failed) if is_test else scores.covered[:, k]
        share, slack = is_right.mean(), (1 - level) / 2
        low, high = wilson(share, len(is_right), z)
        error = np.sqrt(share * (1 - share) / len(is_right))
        if is_test:
            text = f"{batch.name(at, k)}: it rejects the truth, or fails, in {sized(100 - 100 * share, 100 * error)}%"
        else:
            text = f"{batch.name(at, k)}: it covers {sized(100 * share, 100 * error)}%"
        if high < level - slack or (low > level + slack and not at_least):
            if not is_test:
                text += f"; too low {scores.too_low[:, k].mean():.1%}, too high {scores.too_high[:, k].mean():.1%}"
            if failed.any():
                text += f"; failed {failed.mean():.1%} ({batch.messages('failure')[at, failed.argmax(), k]})"
            if share > level:
                text += "; at_least=true allows this"
            witness = Witness(setup, batch, int(failed.argmax() if failed.any() else is_right.argmin()), at, k)
            faults.append((Finding("coverage", True, text, 100 * (share - level), 100 * error), witness))
        elif high < level:
            short.append((share - level, error, text))
    if faults:
        worst, witness = max(faults, key=lambda pair: abs(pair[0].size or 0))
        worst = replace(worst, text=f"{worst.text}; {len(faults)} of {len(places)} cells are off")
        yield witness.counted_in(worst, at_least)
    if short:
        gap, error, text = min(short)
        text = f"it is a little short of its level in {counted(len(short), 'cell')}; most in {text}"
        yield Finding("coverage", False, text, 100 * gap, 100 * error)
