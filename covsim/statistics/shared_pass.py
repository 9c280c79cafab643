"""One pass over the resamples for all smooth statistics of a sample, which draw the same rows."""

from collections.abc import Hashable

import numpy as np

from covsim.contracts import Floats
from covsim.resamples import Streamed


class SharedPass:
    """For [E, n, F] `tables` of features. Whoever asks first computes the means of all, and each takes its own once."""

    def __init__(self, tables: list[Floats]) -> None:
        columns: list[Floats] = []  # a feature that several have, such as the square, is summed once
        self._places = [[_place(feature, columns) for feature in np.moveaxis(table, -1, 0)] for table in tables]
        self._table = np.stack(columns, axis=-1)
        self._waiting: dict[Hashable, dict[int, Floats]] = {}

    def means(self, resamples: Streamed, which: int) -> Floats:
        """[F, E, B] of the table in that place."""
        key = (resamples.streams.words.tobytes(), resamples.tile.span)  # a stream is named for its scheme too
        if which not in self._waiting.get(key, ()):
            means = resamples.means(self._table[resamples.tile.experiments])
            self._waiting[key] = {number: means[places] for number, places in enumerate(self._places)}
        return self._waiting[key].pop(which)


def _place(feature: Floats, columns: list[Floats]) -> int:
    """Among the columns, to which it is added if it is new."""
    for place, column in enumerate(columns):
        if np.array_equal(feature, column):
            return place
    columns.append(feature)
    return len(columns) - 1
