"""The public functions, as an editor, a type checker and `help()` see them."""

import doctest
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import run

import covsim
from covsim.own_data.reading import Options
from covsim.study.catalogue import GROUPS, built_in, built_in_names
from covsim.study.config import KEYS
from covsim.study.importing import resolve
from covsim.testing import assert_coverage
from covsim.validate.scored_rows import ScoreOptions

FUNCTIONS = [*(getattr(covsim, name) for name in covsim.__all__ if name.islower()), assert_coverage]


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_each_parameter_is_named_typed_and_documented_and_the_example_runs(function, here):
    parameters, text = inspect.signature(function).parameters, inspect.getdoc(function)
    assert not [p for p in parameters.values() if p.kind is p.VAR_KEYWORD or p.annotation is p.empty]
    section = text.partition("Parameters\n----------\n")[2].partition("\n\n")[0]
    assert set(re.findall(r"\w+", " ".join(re.findall(r"^\w.*", section, re.MULTILINE)))) == set(parameters)
    outcome = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, function.__name__, None, None))
    assert outcome.attempted
    assert not outcome.failed


@pytest.mark.parametrize(
    ("function", "keys"),
    [
        (covsim.run, KEYS),
        (covsim.plan, KEYS),
        (covsim.interval, Options.model_fields),
        (covsim.analyse, inspect.signature(covsim.interval).parameters),
        (covsim.score, ScoreOptions.model_fields),
    ],
)
def test_every_key_is_a_keyword(function, keys):
    assert set(keys) <= set(inspect.signature(function).parameters)


def test_a_misspelt_keyword_gets_a_suggestion_and_a_dotted_one_sets_a_parameter():
    with pytest.raises(covsim.InputError, match="Did you mean 'method'"):
        covsim.run(metod="t")
    assert run(**{"population.normal.mean": 3}).summary.truth.item() == 3


@pytest.mark.parametrize("group", GROUPS)
def test_a_components_signature_shows_its_parameters(group):
    for name in built_in_names(group):
        kind = resolve(built_in(group, name)["_target_"])
        assert set(inspect.signature(kind).parameters) == set(kind.model_fields), name


PROGRAM = """
import numpy as np
import covsim

result = covsim.run("expenditure", population=[np.ones(3), "normal"], method=lambda sample: (0, 1), n=range(5, 9))
covsim.run(truth=np.zeros(2), n=np.int64(5), seed=np.int64(3), experiments=1e4)
result.replay(3, method="t")
covsim.interval([1.0, 2.0], statistic=covsim.statistics.Quantile(q=0.2), level=[0.9, 0.95])
covsim.rnu(method="t")  # wrong
covsim.run(metod="t")  # wrong
covsim.run(seed="one")  # wrong
covsim.populations.Normal(sigma=2)  # wrong
result.sumary  # wrong
"""


@pytest.mark.ci
def test_mypy_finds_the_slips_in_a_users_program_and_nothing_else(here):
    (here / "program.py").write_text(PROGRAM)
    root = Path(covsim.__file__).parents[1]
    words = [sys.executable, "-m", "mypy", "--config-file=", "--ignore-missing-imports", "--follow-imports=silent"]
    done = subprocess.run([*words, here / "program.py"], cwd=root, capture_output=True, text=True, check=False)
    wrong = {number for number, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# wrong")}
    assert {int(number) for number in re.findall(r"program.py:(\d+): error", done.stdout)} == wrong, done.stdout
