"""The intervals of one sample: their table, and all that a page may show of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from covsim.api.result import Result
from covsim.bootstrap.evidence import LazyEvidence
from covsim.contracts import Floats
from covsim.methods.classical import ChoosesErrors
from covsim.own_data.screening import Screening
from covsim.runner.evaluation import Evaluated
from covsim.study.cell import PlannedCell
from covsim.study.study import Study


@dataclass(frozen=True)
class Intervals:
    """`table` has a row for each term, method and level."""

    table: pd.DataFrame
    study: Study
    evidence: Mapping[tuple[str, str | None], LazyEvidence]  # by statistic and scheme, at the largest B
    notes: Sequence[str]
    screenings: Sequence[Screening]
    calibration: Result | None
    cells: Sequence[PlannedCell]  # of each row of the table
    has_names: bool  # for its columns, as a bare array has not

    @property
    def n(self) -> int:
        """The rows of the data."""
        return self.study.cells[0].source.n


def rows_of(done: Evaluated, errors: Floats) -> pd.DataFrame:
    """A cell's rows of the table, given the [2, K] Monte Carlo `errors` of its limits."""
    piece, evidence, method = done.piece, done.evidence, done.cell.method
    labels = done.cell.labels
    of_replicates = dict.fromkeys(("bias", "se", "median", "defined"), np.full(piece.shape[1], np.nan))
    if method.uses_replicates:
        of_replicates = {
            "bias": evidence.bootstrap_bias[0],
            "se": np.where(evidence.defined[0] > 0, evidence.bootstrap_se[0], np.nan),
            "median": evidence.quantile(0.5, "linear")[0],
            "defined": evidence.defined[0] / evidence.B,
        }
    elif isinstance(method, ChoosesErrors):
        of_replicates["se"] = evidence.se_of(method.errors)[0]
    columns = {
        "term": done.cell.terms,
        **labels.pick("method", "level"),
        **{name: piece.numbers(name)[0] for name in ("estimate", "low", "high")},
        "low_mcse": errors[0],
        "high_mcse": errors[1],
        **of_replicates,
        **labels.pick("statistic", "scheme", "B", "n", "side"),
        "failure": piece["failure"][0] if "failure" in piece else None,
    }
    return pd.DataFrame(columns)


def widths_of(rows: pd.DataFrame) -> pd.Series:
    """For one side, from the estimate."""
    return rows.high.where(rows.side != "lower", rows.estimate) - rows.low.where(rows.side != "upper", rows.estimate)
