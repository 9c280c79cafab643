"""Ways into the layers below `covsim.run`, and tolerances that come from Monte Carlo error."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import covsim
from covsim import populations, schemes, statistics
from covsim.bootstrap.evidence import LazyEvidence
from covsim.bootstrap.loop import Request
from covsim.bootstrap.rules import judge
from covsim.contracts import Design, Question, Samples
from covsim.populations import Normal
from covsim.streams import Streams, digest

RARE = 1e-4  # the chance that a statistical assertion would fail for right code, under a fresh seed
Z = stats.norm.isf(RARE / 2)
FIXTURES = Path(__file__).parent / "fixtures"
COMMAND = [sys.executable, "-m", "covsim"]


def rest_in_ci(cases):
    """For a test that takes seconds: its first case runs in `make test`, and the others in `make test-ci`."""
    first, *rest = cases
    return [first, *(pytest.param(*case if isinstance(case, tuple) else [case], marks=pytest.mark.ci) for case in rest)]


def samples_of(data, copies=1, seed=0, **design):
    """One sample, `copies` times over, each with its own stream."""
    columns = data if isinstance(data, dict) else {"x": data}
    arrays = {name: np.asarray(x) for name, x in columns.items()}
    tiled = {name: np.tile(x if x.dtype.kind == "U" else x.astype(float), (copies, 1)) for name, x in arrays.items()}
    return Samples(tiled, Streams.named(digest("test", seed), range(copies)), Design(**design))


def fit_of(statistic, samples):
    return statistic.prepared(Normal(), samples).bind(samples)


def evidence_of(statistic, data, B=999, scheme=None, replicates=None, **options):
    fit = fit_of(statistic, data if isinstance(data, Samples) else samples_of(data, **options))
    if replicates is None:
        return LazyEvidence(fit, scheme or schemes.Case(), B)
    evidence = LazyEvidence(fit, scheme or schemes.Case(), len(replicates))
    evidence._computed[Request("replicates")] = np.array(replicates, dtype=float)[None, None]
    return evidence


def outcomes_of(method, evidence, level=0.95):
    with np.errstate(all="ignore"):
        return judge(method, evidence, Question.at(level))


def limits_of(method, evidence, level=0.95):
    outcomes = outcomes_of(method, evidence, level)
    return outcomes["low"][0, 0, 0], outcomes["high"][0, 0, 0]


def run(study=None, **keys):
    small = {"population": "normal", "statistic": "mean", "method": "t", "n": 10, "B": 99, "experiments": 100}
    return covsim.run(study, **({"workers": 1} | (small if study is None else {}) | keys))


def command(*words, **options):
    return subprocess.run([*COMMAND, *map(str, words)], capture_output=True, text=True, check=False, **options)


def assert_share(observed, expected, count):
    assert stats.binomtest(round(observed * count), int(count), expected).pvalue > RARE, (observed, expected)


def assert_law(draws, values, chances):
    """Chi-square of `draws` against a discrete law, with rare values pooled."""
    law = pd.Series(chances).groupby(np.round(values, 9)).sum()
    seen = pd.Series(np.round(draws, 9)).value_counts()
    assert set(seen.index) <= set(law.index[law > 0])
    expected, observed = law.to_numpy() / law.sum() * len(draws), seen.reindex(law.index, fill_value=0).to_numpy()
    rare = expected < 10
    if expected[rare].sum() > 0:
        expected, observed = (np.append(x[~rare], x[rare].sum()) for x in (expected, observed))
    else:
        expected, observed = expected[~rare], observed[~rare]
    assert len(expected) == 1 or stats.chisquare(observed, expected).pvalue > RARE


def assert_same_law(one, other):
    assert stats.ks_2samp(np.round(np.ravel(one), 9), np.round(np.ravel(other), 9)).pvalue > RARE


def assert_same_summary(one, other):
    pd.testing.assert_frame_equal(one.reset_index(drop=True), other.reset_index(drop=True), rtol=1e-9, atol=1e-13)


def frames(resamples):
    found = {}
    for places, samples in resamples.batches():
        found |= {
            at: pd.DataFrame({name: x[row] for name, x in samples.columns.items()}) for row, at in enumerate(places)
        }
    return [found[at] for at in sorted(found)]


def replicates(scheme, data, statistic=None, B=20_000, **design):
    return evidence_of(statistic or statistics.Mean(), data, B, scheme, **design).replicates.ravel()


def fit_to(statistic, frame, **design):
    samples = samples_of({name: column.tolist() for name, column in frame.items()}, **design)
    return statistic.prepared(populations.Data(data=frame, gaps=["*"]), samples).bind(samples)


def regression_data(kind, rng, n=80):
    x = rng.normal(size=n)
    y = {
        "ols": x + rng.normal(size=n) * (1 + x**2),
        "logistic": rng.random(n) < special.expit(x),
        "poisson": rng.poisson(np.exp(x / 2)),
    }[kind]
    return pd.DataFrame(
        {"x": x, "arm": rng.choice(["a", "b", "c"], n), "ward": rng.integers(15, size=n) * 1.0, "y": y * 1.0}
    )


def every_resample(x):
    return np.asarray(x, dtype=float)[np.indices((len(x),) * len(x)).reshape(len(x), -1).T]


def sample_of(population, n, rng):
    return pd.DataFrame({name: column[0] for name, column in population.draw(rng, 1, n).items()})
