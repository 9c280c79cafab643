"""Small pictures of populations and bootstraps, stored with a run because a report may run nothing."""

import time
from typing import Any

import numpy as np

from covsim.bootstrap.evidence import Evidence
from covsim.bootstrap.loop import Bootstrap, Request
from covsim.contracts import Floats
from covsim.report.view import phrase, spread_out
from covsim.study.study import Enumeration, Job, Source, Study

VALUES, BOOTSTRAPS, MOST_POPULATIONS, MOST_SETTINGS = 20_000, 4, 12, 6
PATIENCE = 1.0  # seconds for each of the two kinds; a slow statistic gets fewer pictures


def take(study: Study) -> dict[str, Any]:
    sources = {key: source for key, source in study.sources_by_key().items() if not isinstance(source, Enumeration)}
    populations, settings = dict[str, Source](), dict[str, str]()
    for series in (series for series in study.series if series.key in sources):
        source, labels = sources[series.key], series.labels
        populations.setdefault(labels["population"], source)
        job = source.jobs[series.key]
        may_hang = study.settings.timeout and job.statistic.is_user_code
        if job.method.uses_replicates and len(series.terms) == 1 and not may_hang:
            settings.setdefault(phrase({k: labels[k] for k in ("population", "statistic", "n", "scheme")}), series.key)
    pictures: dict[str, Any] = {"populations": [], "bootstraps": []}
    with np.errstate(all="ignore"):
        for title, source in _within_time(populations, MOST_POPULATIONS):
            pictures["populations"] += _shapes(title, source)
        for title, key in _within_time(settings, MOST_SETTINGS):
            if errors := _errors(sources[key], sources[key].jobs[key]):
                pictures["bootstraps"].append({"title": title, "key": key, "errors": errors})
    return pictures | {"populations": pictures["populations"][:MOST_POPULATIONS]}


def _within_time(items: dict[str, Any], most: int) -> Any:
    started = time.process_time()
    for item in spread_out(list(items.items()), most):
        if time.process_time() - started < 3 * PATIENCE:
            yield item


def _shapes(title: str, source: Source) -> list[dict[str, Any]]:
    most = 64 if source.population.is_user_code else 4000
    samples, shapes = source.samples(range(int(np.clip(VALUES // source.n, 1, most)))), []
    for name in samples.measured[:2]:
        x = samples.columns[name]
        if len(x := x[np.isfinite(x)]):
            low, high = np.quantile(x, [0.005, 0.995], method="nearest")
            whole = (x == np.rint(x)).all() and high - low < 60
            edges = np.arange(low - 0.5, high + 1) if whole else np.histogram_bin_edges([low, high], 40)
            shares = np.histogram(x, edges)[0] / len(x)
            named = f"{title}: {name}" if len(samples.measured) > 1 else title
            shapes.append({"title": named, "edges": edges.tolist(), "shares": shares.round(5).tolist()})
    return shapes


def _errors(source: Source, job: Job) -> list[list[float]]:
    """For each of a few experiments, 400 quantiles of its replicates less its estimate."""
    assert job.scheme and job.B
    found, started = [], time.process_time()
    for experiment in range(BOOTSTRAPS):
        fit = job.statistic.bind(source.samples(range(experiment, experiment + 1)))
        bootstrap, B = Bootstrap(fit, job.scheme), min(job.B, 4000)
        if experiment == 0:
            for _ in range(2):  # the first time may load a kernel
                started = time.process_time()
                bootstrap.compute(Request("replicates"), 16)
            if (time.process_time() - started) * B / 16 > 3 * PATIENCE:
                break
        errors: Floats = Evidence(fit, bootstrap, B).replicates[0, 0] - fit.estimate[0, 0]
        if len(errors := errors[np.isfinite(errors)]):
            found.append([float(f"{x:.4g}") for x in np.quantile(errors, (np.arange(400) + 0.5) / 400)])
        if time.process_time() - started > PATIENCE / 2:
            break
    return found
