"""Small pictures of populations and bootstraps, stored with a run because a report may run nothing."""

import time
from collections.abc import Iterator

import numpy as np

from covsim.bootstrap.evidence import LazyEvidence
from covsim.contracts import Samples
from covsim.report.view import spread_out
from covsim.results.manifest import BootstrapErrors, Histograms, Shape
from covsim.study.cell import PlannedCell
from covsim.study.labels import phrase
from covsim.study.sources import Source, suits_a_statistic
from covsim.study.study import Study

VALUES = 20_000
BOOTSTRAPS = 4
MOST_POPULATIONS = 12
MOST_SETTINGS = 6
PATIENCE = 1.0  # seconds for each of the two kinds; a slow statistic gets fewer pictures


def histograms_of(study: Study) -> Histograms:
    """Of some of its populations, and of some bootstraps of a statistic with one term."""
    populations: dict[str, Source] = {}
    settings: dict[str, PlannedCell] = {}
    for cell in (cell for cell in study.cells if not cell.is_exact):
        populations.setdefault(cell.labels.population, cell.source)
        may_hang = study.settings.timeout and cell.statistic.is_user_code
        if cell.method.uses_replicates and len(cell.statistic.terms) == 1 and cell.has_truth and not may_hang:
            settings.setdefault(phrase(cell.labels.pick("population", "statistic", "n", "scheme")), cell)
    shapes: list[Shape] = []
    bootstraps: list[BootstrapErrors] = []
    with np.errstate(all="ignore"):
        for title, source in _within_time(populations, MOST_POPULATIONS):
            shapes += _shapes(title, source)
        for title, cell in _within_time(settings, MOST_SETTINGS):
            if errors := _errors(cell):
                bootstraps.append({"title": title, "key": cell.key, "errors": errors})
    return {"populations": shapes[:MOST_POPULATIONS], "bootstraps": bootstraps}


def _within_time[T](items: dict[str, T], most: int) -> Iterator[tuple[str, T]]:
    started = time.process_time()
    for item in spread_out(list(items.items()), most):
        if time.process_time() - started < 3 * PATIENCE:
            yield item


def _shapes(title: str, source: Source) -> list[Shape]:
    most = 64 if source.population.is_user_code else 4000
    samples = source.samples(range(int(np.clip(VALUES // source.n, 1, most))))
    if samples.is_ragged:
        pooled = {name: np.concatenate(column.tolist())[None] for name, column in samples.columns.items()}
        samples = Samples.of(pooled, samples.streams[:1], samples.design)
    shapes: list[Shape] = []
    # Labels and arms take few values, and say least of a population.
    by_variety = sorted(samples.measured, key=lambda name: -min(len(np.unique(samples.columns[name])), 500))
    for name in by_variety[:2]:
        x = samples.columns[name]
        if len(x := x[np.isfinite(x)]):
            low, high = np.quantile(x, [0.005, 0.995], method="nearest")
            whole = (x == np.rint(x)).all() and high - low < 60
            edges = np.arange(low - 0.5, high + 1) if whole else np.histogram_bin_edges([low, high], 40)
            shares = np.histogram(x, edges)[0] / len(x)
            named = f"{title}: {name}" if len(samples.measured) > 1 else title
            shapes.append({"title": named, "edges": edges.tolist(), "shares": shares.round(5).tolist()})
    return shapes


def _errors(cell: PlannedCell) -> list[list[float]]:
    """For each of a few experiments, 400 quantiles of its replicates less its estimate."""
    found, B = [], min(cell.labels.B or 1, 4000)
    for experiment in range(BOOTSTRAPS):
        sample = cell.source.samples(range(experiment, experiment + 1))
        if not suits_a_statistic(sample):
            continue
        fit = cell.statistic.bind(sample)
        if experiment == 0:
            for _ in range(2):  # the first time may load a kernel
                started = time.process_time()
                LazyEvidence(fit, cell.scheme, 16).replicates  # noqa: B018
            if (time.process_time() - started) * B / 16 > 3 * PATIENCE:
                break
        errors = LazyEvidence(fit, cell.scheme, B).replicates[0, 0] - fit.estimate[0, 0]
        if len(errors := errors[np.isfinite(errors)]):
            found.append([float(f"{x:.4g}") for x in np.quantile(errors, (np.arange(400) + 0.5) / 400)])
        if time.process_time() - started > PATIENCE / 2:
            break
    return found
