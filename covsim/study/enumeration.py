"""Exact coverage for a proportion: every number of ones, each with its chance."""

import numpy as np
import scipy

from covsim.bootstrap.evidence import LazyEvidence
from covsim.bootstrap.rules import judge
from covsim.contracts import Method, Question, Samples, Statistic
from covsim.contracts.estimands import Probability
from covsim.populations.finite import Finite
from covsim.schemes import Case
from covsim.study.sources import Enumeration, Source

NEGLIGIBLE = 1e-20  # samples rarer than this could not move a share held in a float


def enumerated(source: Source, statistic: Statistic) -> Enumeration | None:
    """All the samples that the source can give; None where their chances are not known."""
    population = source.population
    n = source.n
    estimand = statistic.estimand
    if not isinstance(estimand, Probability) or not population.independent_rows or population.outgrew_its_truth:
        return None
    law = population.law(estimand.columns[0])
    if law is None or len(source.samples(range(1)).columns) > 1:
        return None
    reach = 10 * np.sqrt(n * law.variance) + 40
    ones = np.arange(max(0, int(n * law.mean - reach)), min(n, int(n * law.mean + reach)) + 1)
    if isinstance(population, Finite) and not population.replace:
        chances = scipy.stats.hypergeom.pmf(ones, population.rows.n, round(law.mean * population.rows.n), n)
    else:
        chances = scipy.stats.binom.pmf(ones, n, law.mean)
    kept = chances > NEGLIGIBLE
    return Enumeration(population, n, source.stream, estimand.columns[0], int(ones[kept][0]), chances[kept].tolist())


def depends_on_count_alone(method: Method, statistic: Statistic, source: Enumeration, level: float) -> bool:
    """User code is tried on shuffled rows with other random numbers: its signature cannot show what it draws."""
    if method.is_random or not (method.is_user_code or statistic.is_user_code):
        return not method.is_random
    likeliest = int(np.argmax(source.chances))
    samples = source.samples(range(max(likeliest - 4, 0), min(likeliest + 5, len(source.chances))))
    streams = samples.streams.child("again")
    shuffled = {name: next(streams.generators()).permuted(x, axis=1) for name, x in samples.columns.items()}
    found = []
    for tried in (samples, Samples(shuffled, streams)):
        with np.errstate(all="ignore"):
            question = Question.at(level, null_value=np.full((len(tried), 1), 0.5))
            outcomes = judge(method, LazyEvidence(statistic.bind(tried), Case()), question)
        found.append([values for values in outcomes.arrays.values() if values.dtype.kind == "f"])
    return len(found[0]) == len(found[1]) and np.allclose(found[0], found[1], rtol=1e-9, atol=1e-12, equal_nan=True)
