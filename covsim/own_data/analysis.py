"""What `analyse` returns."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from covsim.bootstrap.evidence import LazyEvidence
from covsim.contracts import Column
from covsim.errors import InputError
from covsim.own_data.page import terminal
from covsim.own_data.results import Intervals
from covsim.resamples import RESPONSE
from covsim.usercode import as_user_samples


@dataclass(frozen=True)
class Analysis(Intervals):
    """The table that `interval` returns, with what lies behind it."""

    out: Path | None = None

    def __str__(self) -> str:
        return terminal(self)

    def _evidence(self, which: int) -> LazyEvidence:
        if not -len(self.evidence) <= which < len(self.evidence):
            raise InputError(f"which={which} is not valid: this analysis has {len(self.evidence)} bootstrap(s).")
        return list(self.evidence.values())[which]

    def replicates(self, which: int = 0) -> pd.DataFrame:
        """One row for each resample, in drawn order; `which` counts statistics and schemes."""
        evidence = self._evidence(which)
        return pd.DataFrame(evidence.replicates[0].T, columns=list(evidence.fit.statistic.terms))

    def resample(self, number: int, which: int = 0) -> Column | pd.DataFrame:
        """The data behind one row of `replicates`, as your own function would get them; or the rows' weights."""
        evidence = self._evidence(which)
        if not 0 <= number < evidence.B:
            raise InputError(f"There is no resample {number}: they run from 0 to {evidence.B - 1}.")
        resamples = evidence.bootstrap.ending_with(number)
        if evidence.scheme.yields == "weights":
            return resamples.weights()[0, -1]
        last = resamples.shape[1] - 1
        columns = next(samples[places == last] for places, samples in resamples.batches() if last in places).for_user()
        if RESPONSE in columns:
            columns[evidence.fit.statistic.response] = columns.pop(RESPONSE)  # type: ignore[attr-defined]
        return as_user_samples(columns)(0)
