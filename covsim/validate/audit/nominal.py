"""Holding a function to its nominal level, for an audit with no method to compare it with."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from covsim.results.inference import wilson
from covsim.validate.audit.comparison import Matchup
from covsim.validate.audit.findings import Finding, sized
from covsim.validate.subject import SUBJECT


def nominal_findings(matchups: list[Matchup], at_least: bool) -> Iterator[Finding]:
    """A fault is half as many misses again as the level allows, or half as few (Bradley 1978)."""
    z = float(-special.ndtri(0.01 / len(matchups)))
    short = []
    for matchup in matchups:
        arm, level = matchup.arms[SUBJECT][0], matchup.level
        covered = arm.scores.covered[:, arm.k]
        failed = arm.scores.failed[:, arm.k]
        share, slack = covered.mean(), (1 - level) / 2
        (low, high) = wilson(share, len(covered), z)
        error = np.sqrt(share * (1 - share) / len(covered))
        text = f"{matchup.name}: it covers {sized(100 * share, 100 * error)}%"
        if high < level - slack or (low > level + slack and not at_least):
            too_high, too_low = arm.misses.mean(axis=1)
            text += f"; too low {too_low:.1%}, too high {too_high:.1%}, failed {failed.mean():.1%}"
            text += f" ({arm.messages('failure')[failed.argmax()]})" if failed.any() else ""
            if share > level:
                text += "; at_least=true allows this"
            example = matchup.example(int(covered.argmin()), arm, None)
            yield Finding("coverage", True, text, 100 * (share - level), 100 * error, example)
        elif high < level:
            short.append((share - level, error, text))
    if short:
        gap, error, text = min(short)
        text = f"it is a little short of its level in {len(short)} cells; most in {text}"
        yield Finding("coverage", False, text, 100 * gap, 100 * error)
