"""`Result.table`."""

import pytest
from helpers import run

import covsim


@pytest.fixture(scope="module")
def result():
    return run(population={"normal": {"sd": [2, 1]}}, method={"z": None, "t_50%": {"use": "t"}}, n=[20, 5])


def test_each_entry_is_its_cells_and_nothing_is_pooled(result):
    table = result.table("width", rows="n", columns="method")
    frame, errors = table.to_frame(), table.to_frame(errors=True)
    assert (frame.index.names, list(frame.columns)) == (["n", "sd"], ["z", "t_50%"])
    for row in result.summary.itertuples():
        assert (frame.loc[(row.n, row.sd), row.method], errors.loc[(row.n, row.sd), row.method]) == (
            row.width,
            row.width_mcse,
        )


def test_as_text_it_has_errors_and_labels_stay_text(result):
    table = result.table("coverage", sd=1, n=5)
    share = 100 * result.summary.coverage.iloc[-1]
    assert f"{share:.0f} (" in table.to_markdown() or f"{share:.1f} (" in table.to_markdown()
    assert r"t\_50\%" in table.to_latex()
    assert result.table(["bias", "rmse"], rows="measure", columns=["method", "n"], sd=1).to_frame().shape == (2, 4)
    assert result.table(lambda low: low < 0, columns="n").to_frame().shape == (4, 2)


@pytest.mark.parametrize(
    "keys", [{"measure": "biass"}, {"rows": "size"}, {"rows": "n", "columns": "n"}, {"measure": "bootstrap_se"}]
)
def test_slips_are_refused(result, keys):
    with pytest.raises(covsim.InputError):
        result.table(**keys)
