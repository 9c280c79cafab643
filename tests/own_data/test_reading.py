"""The files that users' own data come in."""

import numpy as np
import pandas as pd
import pytest
from helpers import FIXTURES, run
from hypothesis import given
from hypothesis import strategies as st

import covsim
from covsim.files import read_table

FILES = FIXTURES / "files"


def mean_of(path, **keys):
    return covsim.interval(path, **{"column": "cost", "method": "t"} | keys).estimate[0]


@pytest.mark.parametrize(
    "name",
    [
        "clean.csv",
        "semicolons.csv",
        "tabs.tsv",
        "title_rows.csv",
        "empty_rows.csv",
        "header_case.csv",
        "one_column.csv",
        "one_column_decimal_comma.csv",
    ],
)
def test_files_as_people_save_them(name):
    assert mean_of(FILES / name) == pytest.approx(750)
    assert run(population={"mine": {"path": str(FILES / name), "column": "cost"}}).summary.truth[0] == pytest.approx(
        750
    )


def test_what_is_refused_and_how_to_go_on():
    for name, message in [
        ("text_cell.csv", "row 4, column 'cost': 'about 96'"),
        ("missing_cell.csv", "1 missing value, in row 4"),
        ("windows_1252.csv", "encoding="),
    ]:
        with pytest.raises(covsim.InputError, match=message):
            mean_of(FILES / name)
    with pytest.warns(UserWarning, match="1 row with a missing value left out"):
        assert mean_of(FILES / "missing_cell.csv", missing="drop") == pytest.approx(843.39, abs=0.005)
    assert mean_of(FILES / "windows_1252.csv", encoding="cp1252") == pytest.approx(750)
    assert mean_of(FILES / "one_column_decimal_comma.csv", column=None) == pytest.approx(750)


def test_excel_and_parquet(tmp_path):
    frame = pd.read_csv(FILES / "clean.csv")
    frame.to_parquet(tmp_path / "a.parquet")
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"about": ["costs"]}).to_excel(book, sheet_name="notes")
        frame.to_excel(book, sheet_name="March", startrow=3, startcol=1)
    assert mean_of(tmp_path / "a.parquet") == mean_of(tmp_path / "a.xlsx") == pytest.approx(750)
    with pd.ExcelWriter(tmp_path / "a.xlsx", mode="a", engine="openpyxl") as book:
        frame.head(2).to_excel(book, sheet_name="April")
    with pytest.raises(covsim.InputError, match="sheet=: March, April"):
        mean_of(tmp_path / "a.xlsx")
    assert mean_of(tmp_path / "a.xlsx", sheet="March") == pytest.approx(750)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('id,cost\n1,"1,280.50"\n2,3', [1280.5, 3]),
        ("id;cost\n1;1.280,50\n2;3", [1280.5, 3]),
        ("id,cost\n1,1.280\n2,3", [1.28, 3]),
        ("id;other;cost\n1;0,5;1,280\n2;1;3,000", [1.28, 3]),
        ("sep=;\nCost\nid;cost;\n1;-2;\n2;1e3;", [-2, 1000]),
        ("id;cost\n1;1.280\n2;3", "decimals or thousands"),
        ("cost\n1,280\n3,000", "decimals or thousands"),
        ("cost\n412\n1.280", "decimals or thousands"),
        ("id;cost\n1;1,5\n2;2.5", "another decimal mark"),
        ("id,cost\n1,412,50\n2,3,00", "row 2: there are more cells"),
        ("id,cost\n1,1\n2,2\n3,3\nTotal,6", "row 5 looks like a total"),
        ("id,cost\n1,10\n2,25\nTotal cost,35", "row 4 looks like a total"),
        ("id,cost\n1,10\n2,25\n3,40\nMean,25\nSD,15\nMin,10\nMax,40", "row 5 looks like a total"),
        ("cost\n10\n20\n30\n45\n105", "row 6 looks like a total"),
        ("cost,rating\n10,Good\n20,Poor\n7,Average", [10, 20, 7]),
        ("cost,what\n10,Knee\n20,Knee\n70,Total hip replacement", [10, 20, 70]),
        ('codes,cost\n"1,2","1,280"\n3,950', "decimals or thousands"),
        ("day;cost\n3.1;1.280\n4.1;950", "decimals or thousands"),
        ("id,age,cost,z\n1,20,5,1\n2,20,1", "row 3 has 3 cells"),
        ('cost,note\n1,"a\n2,b\n3,c"\n4,d', "row 2: a quotation mark"),
        ('cost,note\n1,"two\nlines"\n4,d', [1, 4]),
        ("id,cost\n1,5%\n2,6%", "'5%' is not a number"),
        ("id,cost\n1,1_000\n2,2", "is not a number"),
        ("cost,Cost ,cost\n1,2,3\n1,2,3", "2 columns called"),
        ("id,costs\n1,2", "Did you mean 'costs'"),
        ("", "no header row"),
    ],
)
def test_nothing_is_misread_in_silence(tmp_path, text, expected):
    (tmp_path / "a.csv").write_text(text)
    if isinstance(expected, str):
        with pytest.raises(covsim.InputError, match=expected):
            read_table(tmp_path / "a.csv", ["cost"])
    else:
        assert read_table(tmp_path / "a.csv", ["cost"]).columns["cost"].tolist() == expected


@given(
    st.lists(st.floats(-1e7, 1e7).map(lambda x: round(x, 2)), min_size=2, max_size=9),
    st.sampled_from([(",", "."), (";", ","), ("\t", ","), ("\t", ".")]),
)
def test_whatever_pandas_writes_is_read_back(tmp_path, values, style):
    pd.DataFrame({"who": "a, b; c", "cost": values}).to_csv(
        tmp_path / "a.csv", sep=style[0], decimal=style[1], index=False
    )
    assert read_table(tmp_path / "a.csv", ["cost"]).columns["cost"].tolist() == values


def test_missing_values_in_python_are_refused_too():
    for data in (np.array([1, np.nan, 3]), pd.Series([1, None, 3], dtype="Int64"), [1, None, 3]):
        with pytest.raises(covsim.InputError, match="1 missing value"):
            covsim.interval(data)
