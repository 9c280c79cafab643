"""A trial's rows as doses and observations: in NONMEM's layout, or with each subject's one dose in all of its rows."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from covsim.contracts import Floats, Mask, Numbers, Samples, require
from covsim.wording import label_text

ROLES = {"subject": "ID", "time": "TIME", "dose": "AMT", "concentration": "DV"}
CENSORING = ("CENS", "BLQ", "BQL", "BLOQ")
NUMBER_ITEMS = ("AMT", "EVID", "MDV", "ADDL", "II", "RATE", "DUR", "TINF", "SS", *CENSORING)
LABEL_ITEMS = ("C", "CMT", "DVID", "YTYPE", "ADM", "ROUTE", "DATE")
DOSE_EVENTS = (1, 101)  # the second is nlmixr's code for a dose into the first compartment
MOST_PAIRS = 2 * 10**6  # of an observation and an earlier dose


class TrialColumns(NamedTuple):
    """Which column is which."""

    subject: str
    time: str
    dose: str
    concentration: str
    items: dict[str, str]  # the columns of NONMEM's other data items; empty in the plain layout


def find_layout(columns: Sequence[str], named: Mapping[str, str], cluster: str | None = None) -> TrialColumns:
    """`named` gives each role's column; one that is just the role's own name may go by NONMEM's name instead."""
    by_item: dict[str, str] = {}
    for column in columns:
        for synonym in column.lstrip("#@").split("="):  # as in a header `#ID TIME DOSE=AMT CP=DV`
            by_item.setdefault(synonym.strip().upper(), column)

    by_item.setdefault("ID", by_item.get("CID", ""))  # the C makes a comment of the header

    def column_of(role: str) -> str:
        if named[role] != role or role in columns:
            return named[role]
        return by_item.get(role.upper()) or by_item.get(ROLES[role]) or role

    subject, time, dose, concentration = map(column_of, ROLES)
    if cluster and subject not in columns:
        subject = cluster
    if not {"AMT", "EVID", "MDV"} & by_item.keys():
        return TrialColumns(subject, time, dose, concentration, {})
    # Beside AMT, a column called DOSE is usually the nominal one, and in other units.
    if named["dose"] == "dose" and "AMT" in by_item and (concentration == by_item.get("DV") or dose != "dose"):
        dose = by_item["AMT"]
    items = {item: by_item[item] for item in (*NUMBER_ITEMS, *LABEL_ITEMS) if item in by_item}
    return TrialColumns(subject, time, dose, concentration, items)


class Records(NamedTuple):
    """Observations, and doses with all of their repeats. Subjects are numbered in the order of their labels."""

    subject_count: int
    subjects: Numbers
    times: Floats
    concentrations: Floats
    dose_subjects: Numbers
    dose_times: Floats
    amounts: Floats
    left_out: int  # rows that are neither


class _Rows:
    """One sample's rows, with refusals that name them."""

    def __init__(self, sample: Samples, layout: TrialColumns) -> None:
        self.sample = sample
        self.items = layout.items
        labels, self.times, self.amounts, self.concentrations = (sample.columns[name][0] for name in layout[:4])
        self.labels, self.subjects = np.unique(labels, return_inverse=True)
        self.is_used = np.ones(sample.n, dtype=bool)
        if layout.items:  # NONMEM's two usual ways to make a comment of a row
            self.is_used &= ~np.char.startswith(labels.astype(str), "#")
            self.is_used &= ~np.isin(self.label("C").astype("U1"), ("C", "c", "#"))

    def label(self, item: str) -> NDArray[np.generic]:
        return self.sample.columns[self.items[item]][0] if item in self.items else np.zeros(self.sample.n)

    def number(self, item: str) -> Floats:
        """An item that is missing is 0, as in NONMEM."""
        values = self.label(item)
        require(values.dtype.kind == "f", f"the column {self.items.get(item)!r} must hold numbers")
        return np.nan_to_num(values.astype(float))

    def refuse(self, flags: Mask, problem: str) -> None:
        rows = self.sample.named_rows(flags & self.is_used)
        require(not rows, f"{problem} (see {rows})")

    def kinds(self, item: str, among: Mask) -> set[str]:
        """The item's values in those rows, apart from 0 and gaps, which ask for the default."""
        return {label_text(value) for value in np.unique(self.label(item)[among]).tolist()} - {"", "0", "nan"}


def _refuse_what_no_model_does(rows: _Rows, is_dose: Mask, is_observed: Mask) -> None:
    events = rows.number("EVID")
    rows.refuse(np.isin(events, (3, 4)), "the models have no resets, which EVID 3 and 4 ask for")
    rows.refuse(~np.isin(events, (0, 2, *DOSE_EVENTS)), "EVID must be 0 for an observation, 1 for a dose, or 2")
    for item in ("RATE", "DUR", "TINF"):
        rows.refuse(is_dose & (rows.number(item) != 0), f"the models have no infusions, which {item} asks for")
    rows.refuse(is_dose & (rows.number("SS") != 0), "the models have no steady state (SS); give ADDL and II instead")
    for item in CENSORING:
        problem = f"the models have no censored values, which {item} marks; to leave them out, give them MDV=1"
        rows.refuse(is_observed & (rows.number(item) != 0), problem)
    for item in ("CMT", "DVID", "YTYPE"):
        kinds = sorted(rows.kinds(item, is_observed))
        require(len(kinds) < 2, f"the models have one kind of observation, but {item} has {', '.join(kinds[:5])}")
    for item in ("CMT", "ADM", "ROUTE"):
        kinds = sorted(rows.kinds(item, is_dose))
        require(len(kinds) < 2, f"the models have one route, but for doses {item} has {', '.join(kinds[:5])}")
    is_intravenous = rows.kinds("CMT", is_dose) & rows.kinds("CMT", is_observed)
    require(not is_intravenous, "the models are for oral doses, but by CMT these go straight to where it is measured")


def _refuse_restarted_clocks(rows: _Rows, is_dose: Mask) -> None:
    """The rows may come in any order, so only what shows that one time stands for two is refused."""
    doses = np.flatnonzero(is_dose)
    doses = doses[np.lexsort((rows.times[doses], rows.subjects[doses]))]
    is_again = (np.diff(rows.subjects[doses]) == 0) & (np.diff(rows.times[doses]) == 0) & (np.diff(doses) > 1)
    problem = "a subject has a second dose at the same time, as after a reset or when an ID is used twice"
    rows.refuse(np.isin(np.arange(len(is_dose)), doses[1:][is_again]), f"{problem}; give each its own ID")
    if "DATE" in rows.items:
        goes_back = np.append(False, (np.diff(rows.subjects) == 0) & (np.diff(rows.times) < 0))
        rows.refuse(goes_back, "DATE is not read, so TIME must count on from day to day")


def _with_repeats(rows: _Rows, is_dose: Mask, is_observed: Mask) -> tuple[Numbers, Floats, Floats]:
    """Each dose, and ADDL more of it at intervals of II, as far as the last observation."""
    further, interval = rows.number("ADDL"), rows.number("II")
    rows.refuse(is_dose & ~(rows.amounts > 0), "a dose needs a positive amount")
    rows.refuse(is_dose & ((further < 0) | (further != np.rint(further))), "ADDL must be a whole number, 0 or more")
    rows.refuse(is_dose & (further > 0) & (interval <= 0), "ADDL needs a positive interval in II")
    doses = np.flatnonzero(is_dose)
    in_time = (rows.times[is_observed].max() - rows.times[doses]) / np.where(interval > 0, interval, np.inf)[doses]
    counts = 1 + np.minimum(further[doses], np.maximum(in_time, 0))
    require(counts.sum() <= MOST_PAIRS, f"there are more than the limit of {MOST_PAIRS:,} doses")
    doses = doses.repeat(counts.astype(np.intp))
    turn = np.arange(len(doses)) - np.searchsorted(doses, doses)
    return rows.subjects[doses], rows.times[doses] + turn * interval[doses], rows.amounts[doses]


def _one_dose_each(rows: _Rows, is_observed: Mask) -> tuple[Numbers, Floats, Floats]:
    for item in ("ADDL", "RATE", "DUR", "TINF", "SS"):
        rows.refuse(rows.number(item) != 0, f"{item} needs doses on rows of their own")
    subjects, firsts, places = np.unique(rows.subjects[is_observed], return_index=True, return_inverse=True)
    amounts = rows.amounts[is_observed]
    require(
        (amounts == amounts[firsts][places]).all() and (amounts > 0).all(),
        "each subject needs one positive dose, repeated in all of its rows; or else doses on rows of their own, in AMT",
    )
    return subjects, np.zeros(len(subjects)), amounts[firsts]


def read_records(sample: Samples, layout: TrialColumns) -> Records:
    """Of a batch's first sample. Raises `Unsuitable` for what the models cannot do."""
    rows = _Rows(sample, layout)
    events, is_absent = rows.number("EVID"), rows.number("MDV") != 0
    if "EVID" in layout.items:
        is_dose = np.isin(events, DOSE_EVENTS)
        is_observed = (events == 0) & ~is_absent
    else:
        is_dose = rows.number("AMT") != 0
        is_dose &= not is_dose.all()  # then it is the one dose, repeated in all rows
        is_observed = ~is_absent & (~is_dose | (rows.label("MDV") == 0) & ("MDV" in layout.items))
    is_dose &= rows.is_used
    is_observed &= rows.is_used & ~np.isnan(rows.concentrations)
    _refuse_what_no_model_does(rows, is_dose, is_observed)
    require(is_observed.any(), f"no row is an observation with a value in {layout.concentration!r}")
    is_code = is_observed & (rows.concentrations < -np.quantile(np.abs(rows.concentrations[is_observed]), 0.75))
    rows.refuse(is_code, "a concentration is far below 0; if it stands for a missing one, leave the cell empty")
    if is_dose.any():
        _refuse_restarted_clocks(rows, is_dose)
        doses = _with_repeats(rows, is_dose, is_observed)
    else:
        doses = _one_dose_each(rows, is_observed)
    rows.refuse(is_observed & ~np.isin(rows.subjects, doses[0]), "a subject has observations but no dose")
    count, subjects = len(rows.labels), rows.subjects[is_observed]
    pairs = np.bincount(subjects, minlength=count) @ np.bincount(doses[0], minlength=count)
    require(pairs <= MOST_PAIRS, f"each subject's observations times its doses sum to over the limit of {MOST_PAIRS:,}")
    observations = (subjects, rows.times[is_observed], rows.concentrations[is_observed])
    return Records(count, *observations, *doses, int((~is_dose & ~is_observed).sum()))
