"""Trials in NONMEM's layout give the fit of their plain table, and repeated doses that of their equations."""

import numpy as np
import pandas as pd
import pytest
from helpers import FIXTURES, RARE
from scipy import linalg, stats

import covsim

pytestmark = pytest.mark.usefixtures("here")
MODEL = {"model": "one_compartment_ke", "random": ["ka", "cl"], "error": "additive"}
PLAIN = pd.read_csv(FIXTURES / "theoph.csv")


def as_records():
    first = PLAIN.groupby("subject", as_index=False).first()
    doses = pd.DataFrame({"ID": first.subject, "TIME": 0.0, "AMT": first.dose, "EVID": 1, "MDV": 1})
    observed = pd.DataFrame({"ID": PLAIN.subject, "TIME": PLAIN.time, "DV": PLAIN.concentration, "EVID": 0, "MDV": 0})
    lost = pd.DataFrame({"ID": first.subject, "TIME": 3.33, "DV": 0.0, "EVID": 0, "MDV": 1})
    return pd.concat([doses, observed, lost]).sort_values(["ID", "TIME"], kind="stable").reset_index(drop=True)


RECORDS = as_records()
WHOLE = RECORDS[RECORDS.TIME != 3.33]
WITH_DOSE = RECORDS.fillna(0).assign(DOSE=RECORDS.groupby("ID").AMT.transform("max"))
BY_HAND = {"subject": "ID", "time": "TIME", "dose": "DOSE", "concentration": "DV"}


def table_of(data, model=MODEL, B=19, **keys):
    return covsim.analyse(data, statistic={"population_pk": model}, method="normal", B=B, workers=1, **keys).table


def saved(text):
    with open("trial.dat", "w") as file:
        file.write(text)
    return "trial.dat"


def with_a_comment():
    wrong = RECORDS[5:6].assign(DV=99.0, C="C")
    return pd.concat([RECORDS.assign(C="."), wrong])


def with_notes(text):
    header, first, *rest = text.splitlines()
    return "\n".join([f"# {header}", "# h mg - - mg/L", first, "#vomited", *rest, "# the end, at last"])


LAYOUTS = {
    "a DataFrame": lambda: table_of(RECORDS),
    "commas and points": lambda: table_of(saved(RECORDS.to_csv(index=False, na_rep="."))),
    "points that pandas took for text": lambda: table_of(pd.read_csv(saved(RECORDS.to_csv(index=False, na_rep=".")))),
    "spaces under a title": lambda: table_of(
        saved(f"# trial 1\n#{RECORDS.to_string(index=False, na_rep='.').strip()}")
    ),
    "zeros, in lower case": lambda: table_of(RECORDS.fillna(0).rename(columns=str.lower)),
    "no EVID": lambda: table_of(RECORDS.drop(columns="EVID")),
    "no MDV": lambda: table_of(WHOLE.drop(columns="MDV").fillna(0)),
    "neither": lambda: table_of(WHOLE.drop(columns=["EVID", "MDV"]).fillna(0)),
    "a nominal dose beside AMT": lambda: table_of(WITH_DOSE.assign(DOSE=320)),
    "columns named by hand": lambda: table_of(saved(WITH_DOSE.to_csv(index=False)), MODEL | BY_HAND),
    "the same without AMT": lambda: table_of(WITH_DOSE.drop(columns="AMT"), MODEL | BY_HAND),
    "columns by role": lambda: table_of(WITH_DOSE, column=["TIME", "DOSE", "DV"], cluster="ID"),
    "a later clock, shuffled": lambda: table_of(RECORDS.assign(TIME=RECORDS.TIME + 100).sample(frac=1, random_state=0)),
    "items at their defaults": lambda: table_of(RECORDS.assign(RATE=0, SS=0, ADDL=0, II=0, CMT=2 - RECORDS.EVID)),
    "lines of comment": lambda: table_of(saved(with_notes(RECORDS.to_csv(index=False, na_rep=".", sep=" ")))),
    "a row made a comment": lambda: table_of(saved(with_a_comment().to_csv(index=False, na_rep="."))),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_plain_tables_fit(layout):
    np.testing.assert_allclose(LAYOUTS[layout]().estimate, table_of(PLAIN).estimate, rtol=1e-5)


def test_subjects_are_resampled_with_all_their_records():
    analysis = covsim.analyse(RECORDS, statistic={"population_pk": MODEL}, method="normal", B=19)
    np.testing.assert_allclose(analysis.replicates().iloc[3], table_of(analysis.resample(3)).estimate, rtol=2e-3)
    assert "observations in DV: 132; doses in AMT: 12; rows that are neither: 12" in analysis.notes[0]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"RATE": 5 * RECORDS.EVID}, r"infusions, which RATE asks for \(see rows 0, 13"),
        ({"RATE": -2 * RECORDS.EVID}, "infusions"),
        ({"SS": RECORDS.EVID, "II": 12}, "steady state"),
        ({"EVID": 4 * RECORDS.EVID}, "resets"),
        ({"EVID": RECORDS.EVID.mask(RECORDS.TIME == 3.33, 3)}, "resets"),
        ({"ID": RECORDS.ID % 6}, "second dose at the same time"),
        ({"CMT": 1}, "oral doses"),
        ({"DVID": 1 + (RECORDS.TIME > 5)}, "one kind of observation"),
        ({"CENS": 1 * (RECORDS.DV < 1)}, "censored"),
        ({"DV": RECORDS.DV.mask(RECORDS.index == 5, -99)}, r"far below 0.*row 5"),
        ({"ADDL": 2}, "interval in II"),
        ({"AMT": -RECORDS.AMT}, "positive amount"),
        ({"EVID": RECORDS.EVID.mask(RECORDS.index == 0, 2)}, "observations but no dose"),
    ],
)
def test_what_the_models_cannot_do_is_refused_by_name(changes, cause):
    with pytest.raises(covsim.InputError, match=cause):
        table_of(RECORDS.assign(**changes))


def repeated_doses(rng, subjects):
    """200 and then six of 100, 12 hours apart, with amounts carried from event to event by a matrix exponential."""
    events = sorted([(0, 200), *((12 * k, 100) for k in range(1, 7)), *((t, 0) for t in (1, 3, 8, 35, 73, 75, 80, 96))])
    rows = []
    for subject in range(subjects):
        cl, v, ka = np.array([3, 30, 1.2]) * np.exp(rng.normal(0, [0.25, 0.2, 0.3]))
        flows, amounts, now = np.array([[-ka, 0], [ka, -cl / v]]), np.zeros(2), 0
        for time, dose in events:
            amounts, now = linalg.expm(flows * (time - now)) @ amounts + [dose, 0], time
            rows.append((subject, time, dose, np.nan if dose else amounts[1] / v + rng.normal(0, 0.15)))
    return pd.DataFrame(rows, columns=["ID", "TIME", "AMT", "DV"])


@pytest.mark.ci
def test_repeated_doses_recover_their_equations_and_addl_stands_for_their_rows(rng):
    data, model = repeated_doses(rng, 150), {"error": "additive"}
    table = table_of(data, model)
    truth = np.array([3, 30, 1.2, 0.25, 0.2, 0.3, 0.15])
    assert (np.abs(table.estimate - truth) < stats.t.isf(RARE, 18) * table.se).all()
    short = data[(data.AMT == 0) | (data.TIME <= 12)].assign(II=12, ADDL=lambda d: 5 * (d.TIME == 12))
    np.testing.assert_allclose(table_of(short, model).estimate, table.estimate, rtol=1e-6)
