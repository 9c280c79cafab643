"""Exact coverage for a proportion: every number of ones, each with its chance."""

import numpy as np
import scipy

from covsim.bootstrap.evidence import Evidence
from covsim.bootstrap.loop import Bootstrap
from covsim.bootstrap.rules import judge
from covsim.contracts import Method, Samples, Statistic
from covsim.populations.finite import Finite
from covsim.schemes import Case
from covsim.statistics import Proportion
from covsim.study.study import Enumeration, Source

NEGLIGIBLE = 1e-20  # outcomes rarer than this could not move a share held in a float


def enumerate_outcomes(source: Source, statistic: Statistic) -> tuple[Source, list[float]] | None:
    """The outcomes as a source of samples, with their chances; None where they are not known."""
    population, n = source.population, source.n
    if not isinstance(statistic, Proportion) or not population.independent_rows:
        return None
    law = population.law(statistic.names[0])
    if law is None or len(source.samples(range(1)).columns) > 1:
        return None
    reach = 10 * np.sqrt(n * law.variance) + 40
    ones = np.arange(max(0, int(n * law.mean - reach)), min(n, int(n * law.mean + reach)) + 1)
    if isinstance(population, Finite) and not population.replace:
        chances = scipy.stats.hypergeom.pmf(ones, population.rows.n, round(law.mean * population.rows.n), n)
    else:
        chances = scipy.stats.binom.pmf(ones, n, law.mean)
    kept = chances > NEGLIGIBLE
    outcomes = Enumeration(population, n, source.stream, column=statistic.names[0], first=int(ones[kept][0]))
    return outcomes, chances[kept].tolist()


def depends_on_count_alone(
    method: Method, statistic: Statistic, outcomes: tuple[Source, list[float]], level: float
) -> bool:
    """User code is tried on shuffled rows with other random numbers: its signature cannot show what it draws."""
    if method.is_random or not method.is_user_code:
        return not method.is_random
    source, chances = outcomes
    likeliest = int(np.argmax(chances))
    samples = source.samples(range(max(likeliest - 4, 0), min(likeliest + 5, len(chances))))
    streams = samples.streams.child("again")
    shuffled = {name: next(streams.generators()).permuted(x, axis=1) for name, x in samples.columns.items()}
    found = []
    for tried in (samples, Samples(shuffled, streams)):
        fit = statistic.bind(tried)
        with np.errstate(all="ignore"):
            verdict = judge(method, Evidence(fit, Bootstrap(fit, Case())), np.array([level]))
        found.append([verdict.low, verdict.high])
    return np.allclose(found[0], found[1], rtol=1e-9, atol=1e-12, equal_nan=True)
