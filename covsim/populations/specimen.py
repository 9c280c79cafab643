"""Rows that stand for a population, for a statistic that must learn its levels or groups."""

from covsim.contracts import Columns, Population, Samples
from covsim.populations.finite import Finite
from covsim.streams import Streams, digest

SPECIMEN_ROWS = 2000


def specimen(population: Population) -> Columns:
    """[1, rows]. They depend on neither seed nor n, so nor do a model's terms and their truths."""
    if isinstance(population, Finite):
        return population.rows.columns
    streams = Streams.named(digest("specimen"), range(1))
    columns = population.draw(next(streams.generators()), 1, SPECIMEN_ROWS)
    return Samples.of(columns, streams, population.design).columns
