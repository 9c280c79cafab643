"""Tables compile, and fit the page."""

import re
import shutil

import pytest
from papers import overflows

from covsim.report.blocks import Table
from covsim.report.latex import as_latex

pytestmark = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex on the PATH")


def table(rng, rows, labels, numbers, letters):
    def words():
        return " ".join("".join(rng.choice(list(letters), rng.integers(1, 30))) for _ in range(rng.integers(1, 4)))

    keys = {f"{words()}{at}": [words() for _ in range(rows)] for at in range(labels)}
    values = {f"measure {at} %": [f"{x:.2f} (0.12)" for x in 100 * rng.normal(size=rows)] for at in range(numbers)}
    return Table("t", "A caption", keys | values, frozenset(values), labels)


@pytest.mark.parametrize("options", ["10pt", "12pt,a4paper"])
@pytest.mark.ci
def test_a_table_of_any_shape_fits_and_keeps_every_number(options, rng, tmp_path):
    shapes = [(3, 0, 2), (35, 0, 5), (300, 1, 3), (8, 7, 20), (70, 3, 9), (5, 1, 40)]
    files = []
    for letters in (
        "abcdefghijklmnopqrstuvwxyz_=(),",
        "MWmw",
        "\u03b2\u0394\u03c9\u2264\u00e9\u2212",
        "%&#$<>|~^\\{}[*-@+",
    ):
        for shape in shapes:
            one = table(rng, *shape, letters)
            files.append(tmp_path / f"{len(files)}.tex")
            files[-1].write_text(text := as_latex(one))
            assert len(re.findall(r"\(0\.12\)", text)) == shape[0] * shape[2]
    assert not overflows(files, tmp_path, options)


def test_the_check_sees_a_table_that_overflows(tmp_path):
    (tmp_path / "wide.tex").write_text(rf"\begin{{tabular}}{{l}}{'wide ' * 50}\end{{tabular}}")
    (tmp_path / "long.tex").write_text(rf"\begin{{tabular}}{{l}}{r'long \\ ' * 70}\end{{tabular}}")
    found = overflows([tmp_path / "wide.tex", tmp_path / "long.tex"], tmp_path)
    assert {line.split()[1] for line in found} == {r"\hbox", r"\vbox"}
