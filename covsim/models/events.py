"""Events out of trials, of which zeros and ones are the case of one trial."""

import numpy as np
from numpy.typing import NDArray

from covsim.contracts import Floats, Mask


def are_events(events: Floats, trials: Floats) -> Mask:
    """Whether each is a whole number from 0 to its whole number of trials."""
    return (events == np.rint(events)) & (trials == np.rint(trials)) & (events >= 0) & (events <= trials)


def draw_events(rng: np.random.Generator, chances: Floats, trials: Floats) -> NDArray[np.generic]:
    """Binomial counts, for `chances[B, n]` and `trials[n]`. Where either is undefined there are none."""
    if (trials == 1).all():
        return rng.random(chances.shape) < chances
    return rng.binomial(np.nan_to_num(trials, posinf=0).clip(0).astype(np.int64), np.nan_to_num(chances))
