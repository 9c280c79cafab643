"""The paragraph for a paper."""

import numpy as np
import pytest
from helpers import run

import covsim
from covsim.report.methods_text import methods_paragraph
from covsim.report.view import View


def costs(n, rng, sigma=1.0, floor=0.25, password="secret"):
    """Skewed costs above a floor."""
    return floor + rng.lognormal(0, sigma, n)


@pytest.mark.usefixtures("no_report")
@pytest.mark.ci
def test_it_has_the_studys_own_words_and_numbers_in_the_order_of_ademp(tmp_path):
    population = {"costs": {"call": costs, "sigma": {"sweep": [0.5, 2]}}}
    result = run(
        population=population, truth="simulate", method=["t", "bca"], n=[8, 30], experiments=400, out=tmp_path / "o"
    )
    text = methods_paragraph(View(covsim.load(tmp_path / "o")))
    parts = ["Aims:", "Data:", "n = 8 and 30", "Skewed costs above a floor", "sigma = 0.5 and 2", "floor = 0.25"]
    parts += ["Estimands:", "by simulation", "Methods:", "bca", "Performance measures:", "400 independent experiments"]
    parts += [f"at most {100 * result.summary.coverage_mcse.max():.2f}", f"NumPy {np.__version__}", "seed 1"]
    assert sorted(parts, key=text.index) == parts
    assert "secret" not in text


def test_a_study_without_n_or_truth_names_its_own_numbers_and_keeps_a_list_whole():
    def looks(rng):
        return rng.normal(size=3)

    def stopping(x, bounds):
        return {"stopped": (x > bounds).any()}

    result = covsim.run(population=looks, method=covsim.methods.Function(stopping, bounds=[2, 2, 2]), experiments=20)
    text = methods_paragraph(View(result))
    assert "To measure each method's stopped. Data: Samples were drawn from looks." in text
    assert "bounds = [2, 2, 2]" in text
