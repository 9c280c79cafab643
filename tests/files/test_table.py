"""Files as people save them give the clean file's numbers, or a message that names the cell in doubt."""

import gzip
import tracemalloc
import unicodedata
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import statsmodels.formula.api as smf
import xlsxwriter
import xlwt
from hypothesis import given
from hypothesis import strategies as st

import covsim
from covsim.files import read_table, text

pytestmark = pytest.mark.usefixtures("here")
COSTS = [2013.15, 2561.5, 412.25, 3314.0, 87.75, 1290.4, 655.0, 978.3, 1502.9, 233.1]
ARMS = ["new", "usual"] * 5
FRAME = pd.DataFrame({"patient": range(101, 111), "arm": ARMS, "cost": COSTS})


def costs_in(path):
    return read_table(Path(path), ["cost"]).columns["cost"].tolist()


def written(content, name="a.csv"):
    Path(name).write_text(content, encoding="utf-8")
    return name


@pytest.mark.parametrize("kind", ["frame", "nullable", "csv", "parquet"])
def test_long_labels_never_pass_through_floats(kind, rng):
    short = pd.DataFrame({"site": np.repeat(range(12), 5), "x": np.repeat(rng.normal(size=12), 5) + rng.random(60)})
    long = short.assign(site=short.site + 10**17)
    long.to_csv("a.csv", index=False)
    long.to_parquet("a.parquet")
    data = {"frame": long, "nullable": long.astype({"site": "Int64"})}.get(kind, f"a.{kind}")
    (se,) = covsim.interval(data, column="x", cluster="site", method="normal", B=20_000).se
    means = short.groupby("site").x.mean()
    assert se == pytest.approx(means.std(ddof=0) / np.sqrt(12), rel=4 / np.sqrt(2 * 20_000))


def test_labels_that_have_already_lost_digits_are_refused(rng):
    frame = pd.DataFrame({"site": np.repeat(np.arange(12) * 40 + 1e17, 5), "x": rng.random(60)})
    with pytest.raises(covsim.InputError, match="lost their last digits"):
        covsim.interval(frame, column="x", cluster="site")


@pytest.mark.parametrize("name", ["a.parquet", "a.dta"])
def test_a_stored_categorical_gives_contrasts(name, rng):
    doses = [10, 20, 50] if name == "a.parquet" else ["10", "20", "50"]
    frame = pd.DataFrame({"dose": pd.Categorical(doses * 10), "y": rng.normal(size=30)})
    frame.to_parquet(name) if name == "a.parquet" else frame.to_stata(name)
    table = covsim.interval(name, statistic={"ols": {"formula": "y ~ dose"}}, method="t")
    np.testing.assert_allclose(table[["low", "high"]], smf.ols("y ~ dose", frame).fit().conf_int())


@pytest.mark.parametrize(
    "content",
    [
        '"cost"\n"1",2013\n"2",2561\n',
        '"cost"\n"1" 2013\n"2" 2561\n',
        "cost\n1\t2013\n2\t2561\n",
        '"","cost"\n"1",2013\n"2",2561\n',
        '"age" "cost"\n"1" 50 2013\n"2" 60 2561\n',
        "age\tcost\n1\t50\t2013\n2\t60\t2561\n",
    ],
)
def test_rs_row_names_are_no_data(content):
    assert costs_in(written(content)) == [2013, 2561]


@pytest.mark.parametrize(
    "content", ["cost\n1,2013\n2,2561\n", "cost\n7,2013\n3,2561\n", "age,cost\n1,50,2013\n2,60,25"]
)
def test_row_names_that_could_be_decimals_are_refused(content):
    with pytest.raises(covsim.InputError, match=r"row('s)? name"):
        costs_in(written(content))


@pytest.mark.parametrize(
    "last",
    [
        "Max,,3314",
        "Count,,10",
        "Mittelwert,,1304.8",
        "合計,,13048.35",
        "Écart type,,1061",
        ",,13048.35",
        "P90,,2636.75",
    ],
)
def test_a_summary_row_is_refused_whatever_its_word(last):
    name = written(FRAME.to_csv(index=False) + last)
    with pytest.raises(covsim.InputError, match=r"row 12 looks like a total.*totals=keep"):
        costs_in(name)
    assert covsim.interval(name, column="cost", method="t", totals="keep").n.item() == 11


@pytest.mark.parametrize("last", ["111,new,3314", "111,,500", "111,other,640.5"])
def test_an_ordinary_last_row_is_data(last):
    assert len(costs_in(written(FRAME.to_csv(index=False) + last))) == 11


def test_a_patient_called_max_is_data():
    names = ["Ada", "Bo", "Cy", "Di", "Ed", "Flo", "Gus", "Hal", "Ivy", "Max"]
    assert costs_in(written(FRAME.assign(patient=names).to_csv(index=False))) == COSTS


def workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def test_a_formula_without_a_stored_value_is_refused():
    workbook([["cost"], [1], ["=A2*2"], [5]]).save("a.xlsx")
    with xlsxwriter.Workbook("b.xlsx") as book:  # it stores 0 unless it is given the value
        book.add_worksheet().write_column(0, 0, ["cost", 1, "=A2*2", 5])
    for name in ("a.xlsx", "b.xlsx"):
        with pytest.raises(covsim.InputError, match="cell A3 is a formula whose value is not stored"):
            costs_in(name)


def test_a_formula_with_a_stored_value_is_that_value():
    with xlsxwriter.Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["cost", 1])
        sheet.write_formula("A3", "=A2*2", value=2)
        sheet.write("B2", "=A2")
    assert costs_in("a.xlsx") == [1, 2]


@pytest.mark.ci
def test_a_stray_cell_in_the_last_corner_costs_no_memory():
    book = workbook([["cost"], *([cost] for cost in COSTS)])
    book.active["XFD1048576"] = " "
    book.save("a.xlsx")
    tracemalloc.start()
    try:
        assert costs_in("a.xlsx") == COSTS
        assert tracemalloc.get_traced_memory()[1] < 50 * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("part", ["sheet1.xml", "workbook.xml"])
def test_a_damaged_workbook_is_named(part):
    workbook([["cost"], [1], [2]]).save("whole.xlsx")
    with zipfile.ZipFile("whole.xlsx") as whole, zipfile.ZipFile("a.xlsx", "w") as damaged:
        for name in whole.namelist():
            damaged.writestr(name, whole.read(name)[:-40] if name.endswith(part) else whole.read(name))
    with pytest.raises(covsim.InputError, match=r"a\.xlsx, which may be damaged"):
        costs_in("a.xlsx")


def test_labels_that_differ_in_case_are_listed():
    name = written(FRAME.assign(arm=[*ARMS[:-1], "Usual"]).to_csv(index=False))
    with pytest.raises(covsim.InputError, match="'Usual', 'new', 'usual'"):
        covsim.interval(name, column="cost", group="arm", statistic="mean_difference")


def test_an_accent_typed_in_two_ways_is_one_label():
    arms = ["new", "témoin"] * 4 + ["new", unicodedata.normalize("NFD", "témoin")]
    frame = FRAME.assign(arm=arms)
    for data in (frame, written(frame.to_csv(index=False))):
        table = covsim.interval(data, column="cost", group="arm", statistic="mean_difference", method="t")
        assert table.estimate.item() == pytest.approx(np.mean(COSTS[1::2]) - np.mean(COSTS[::2]))


def old_excel(name, error_in=None):
    book = xlwt.Workbook()
    sheet = book.add_sheet("costs", cell_overwrite_ok=True)
    for row, cells in enumerate([list(FRAME), *FRAME.to_numpy().tolist()]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    if error_in:
        sheet.row(error_in - 1).set_cell_error(2, "#DIV/0!")
    book.save(name)


def test_an_error_in_old_excel_is_not_an_empty_cell():
    old_excel("a.xls", error_in=4)
    with pytest.raises(covsim.InputError, match=r"row 4.*#DIV/0!"):
        covsim.interval("a.xls", column="cost", missing="drop")


@pytest.mark.parametrize(
    ("name", "write"),
    [
        *((f"a.csv.{end}", FRAME.to_csv) for end in ("gz", "bz2", "xz", "zip")),
        ("a.dta", FRAME.to_stata),
        ("a.xls", old_excel),
        ("a.ods", partial(FRAME.to_excel, engine="odf")),
        ("a.txt", lambda name: FRAME.to_csv(name, sep=" ", index=False)),
        ("a.txt", lambda name: written(FRAME.to_string(index=False), name)),
        ("a.txt", lambda name: written(FRAME.to_string(), name)),
        ("a.csv", FRAME.assign(cost=[f"${cost:.2f}" for cost in COSTS]).to_csv),
        ("a.csv", FRAME.assign(cost=[f"£{cost:,.2f}" for cost in COSTS]).to_csv),
        ("a.csv", lambda name: FRAME.assign(cost=[f"{x} €".replace(".", ",") for x in COSTS]).to_csv(name, sep=";")),
    ],
)
def test_other_formats_give_the_same_numbers(name, write):
    write(name)
    assert costs_in(name) == COSTS


def test_two_currencies_are_refused():
    with pytest.raises(covsim.InputError, match="is not a number"):
        costs_in(written("id,cost\n1,$20\n2,€30\n"))


@pytest.mark.ci
def test_the_limit_of_size_holds_after_decompression(monkeypatch):
    monkeypatch.setattr("covsim.files.sheet.MOST_BYTES", 2**20)
    Path("a.csv.gz").write_bytes(gzip.compress(b"cost\n" + b"1\n" * 2**20))
    with pytest.raises(covsim.InputError, match="limit of 1 MB"):
        costs_in("a.csv.gz")


@given(
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
    st.lists(st.sampled_from(["a", "", "b, c; d", 'say "e"', "two\nlines"]), min_size=1, max_size=3),
    st.integers(0, 2**32),
)
@pytest.mark.ci
def test_a_file_of_many_blocks_against_what_pandas_wrote(monkeypatch, separator, ending, notes, seed):
    monkeypatch.setattr(text, "BLOCK", 4096)
    monkeypatch.setattr(text, "END", 512)
    rng = np.random.default_rng(seed)
    note = np.where(rng.random(600) < 0.01, rng.choice(notes, 600), notes[0])
    frame = pd.DataFrame({"id": range(600), "note": note, "cost": rng.normal(size=600), "other": 1})
    frame.to_csv("a.csv", sep=separator, lineterminator=ending, index=False)
    assert costs_in("a.csv") == frame.cost.tolist()


@pytest.mark.parametrize(("row", "message"), [("1,about 96", "is not a number"), ("1,2,3", "more cells"), ("1", "1 c")])
def test_a_fault_deep_in_a_large_file_is_found_by_its_row(row, message):
    lines = ["id,cost", *(f"{k},{k}.25" for k in range(100_000))]
    lines[50_000] = row
    with pytest.raises(covsim.InputError, match=f"row 50001.*{message}"):
        costs_in(written("\n".join(lines)))


def summed_up(kind):
    groups = [FRAME.cost[:5], FRAME.cost[5:]]
    return {
        "subtotals": "arm,cost\n" + "".join(f"a,{x}\n" for x in groups[0]) + f"a Ergebnis,{groups[0].sum():.2f}\nb,1\n",
        "a sum and a mean": "\n".join(map(str, ["cost", *COSTS, round(sum(COSTS), 2), round(np.mean(COSTS), 2)])),
        "a mean and an sd": "\n".join(map(str, ["cost", *COSTS, round(np.mean(COSTS), 2), round(np.std(COSTS), 2)])),
    }[kind]


@pytest.mark.parametrize("kind", ["subtotals", "a sum and a mean", "a mean and an sd"])
def test_arithmetic_beyond_coincidence_shows_a_summary_without_any_label(kind):
    Path("costs.csv").write_text(summed_up(kind))
    with pytest.raises(covsim.InputError, match="looks like a total"):
        costs_in("costs.csv")
