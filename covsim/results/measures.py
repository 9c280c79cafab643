"""The measures of one series, each with its Monte Carlo error (Morris, White and Crowther 2019)."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from covsim.contracts import ROUNDING, Floats
from covsim.methods.counts import score_limit
from covsim.runner.piece import Piece
from covsim.study.study import Series

Z95 = float(special.ndtri(0.975))


class Scores:
    """[E, K] what each experiment of a piece did. A limit that equals a value up to rounding holds it."""

    def __init__(self, piece: Piece, series: Series) -> None:
        self.piece, self.series = piece, series
        self.truth = np.array([series.truth]) if piece.truth is None else piece.truth  # [1 or E, K]
        self.failed = np.isnan(piece.low)
        self.too_low, self.too_high = self.misses(self.truth)
        self.covered = ~(self.failed | self.too_low | self.too_high)

    def misses(self, value: Any) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        slack = np.maximum(self.piece.rounding, ROUNDING * np.abs(np.nan_to_num(value, posinf=0, neginf=0)))
        return self.piece.high < value - slack, self.piece.low > value + slack

    def holds(self, value: Any) -> NDArray[np.bool_]:
        return ~(self.failed | np.logical_or(*self.misses(value)))

    @property
    def width(self) -> Floats:
        """NaN where the experiment failed."""
        low, high = self.piece.low, self.piece.high
        return np.where(low >= high, 0, high - low)

    def interval_score(self, width: Floats) -> Floats:
        miss = np.where(self.too_low, self.truth - self.piece.high, 0)
        miss = np.where(self.too_high, self.piece.low - self.truth, miss)
        return width + miss * (2 / (1 - self.series.labels["level"]))

    @property
    def illegal(self) -> NDArray[np.bool_]:
        least, greatest = np.array(self.series.bounds, dtype=float)  # NaN, for no bound, is never passed
        return (self.piece.low < least - self.piece.rounding) | (self.piece.high > greatest + self.piece.rounding)


def weights_of(piece: Piece, series: Series) -> Floats | None:
    """[E, 1] each outcome's chance, where outcomes are enumerated."""
    return None if series.weights is None else series.weights[piece.start : piece.stop, None]


def total(values: Any, weights: Floats | None) -> Floats:
    return (values if weights is None else values * weights).sum(axis=0)


class Mean:
    """A mean over blocks, without the NaNs, and its standard error. Blocks merge by Chan's formula."""

    def __init__(self) -> None:
        self.weight: Any = 0.0
        self.sum: Any = 0.0
        self.squares: Any = 0.0
        self.exact = False

    def add(self, values: Floats, weights: Floats | None) -> None:
        self.exact, missing = weights is not None, np.isnan(values)
        whole = not missing.any()
        weight = total(~missing, weights)
        values = values if whole else np.where(missing, 0, values)
        summed = total(values, weights)
        apart = values - summed / weight
        squares = total(np.square(apart if whole else np.where(missing, 0, apart)), weights)
        between = (summed / weight - self.value) ** 2 * (weight * self.weight / (weight + self.weight))
        self.squares = self.squares + squares + np.where(weight * self.weight > 0, between, 0)
        self.weight, self.sum = self.weight + weight, self.sum + summed

    @property
    def value(self) -> Floats:
        return np.divide(self.sum, self.weight)

    @property
    def variance(self) -> Floats:
        return np.divide(self.squares, self.weight if self.exact else np.maximum(self.weight - 1, 0))

    @property
    def mcse(self) -> Floats:
        return np.abs(self.value) * 0 if self.exact else np.sqrt(self.variance / self.weight)


def wilson(share: Any, count: Any, z: float = Z95) -> tuple[Floats, Floats]:
    return score_limit(share * count, count, z), 1 - score_limit((1 - share) * count, count, z)


def weighted_quantile(values: Floats, chances: Floats, p: float) -> float:
    """Of the values that are not NaN."""
    known = ~np.isnan(values)
    return (
        float(np.quantile(values[known], p, weights=chances[known], method="inverted_cdf")) if known.any() else np.nan
    )


def _median(widths: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """Its error comes from the order statistics that would bound a 95% interval for it."""
    if weights is not None:
        return np.array([weighted_quantile(widths[:, 0], weights[:, 0], 0.5)]), np.zeros(1)
    widths.sort(axis=0)
    count = (~np.isnan(widths)).sum(axis=0)
    middle, reach = (count - 1) / 2, Z95 * np.sqrt(count) / 2
    places = np.array([np.floor(middle), np.ceil(middle), np.rint(middle - reach), np.rint(middle + reach)])
    lower, upper, least, most = np.take_along_axis(widths, places.clip(0, np.maximum(count - 1, 0)).astype(int), 0)
    return (lower + upper) / 2, np.where(count > 1, (most - least) / (2 * Z95), np.nan)


def measure(
    series: Series, blocks: Callable[[], Iterable[Piece]], count: int, null_value: float | None
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """[K] arrays by column name, and the failures and warnings. Memory holds one block, and the widths."""
    events: dict[str, Any] = Counter()
    means = {name: Mean() for name in ("width", "interval_score", "bias", "mse", "variance", "bootstrap_bias")}
    incidents: dict[tuple[str, str], dict[str, Any]] = {}
    widths, seen, kept = np.empty((count, len(series.terms))), 0, []
    for piece in blocks():
        scores, weights = Scores(piece, series), weights_of(piece, series)
        width = widths[seen : seen + len(piece.low)] = scores.width
        seen += len(piece.low)
        happened = {
            "all": np.ones((len(width), 1), dtype=bool),
            "failed": scores.failed,
            "coverage": scores.covered,
            "too_low": scores.too_low,
            "too_high": scores.too_high,
            "illegal": scores.illegal,
            "degenerate": width <= piece.rounding,
        }
        if null_value is not None:
            happened["rejection"] = np.logical_or(*scores.misses(null_value))
        for name, mask in happened.items():
            events[name] += total(mask, weights)
        if piece.undefined is not None:
            events["undefined"] += piece.undefined.sum(axis=0) / series.labels["B"]
        error = _errors(scores)
        values = {"width": width, "interval_score": scores.interval_score(width), "bias": error, "mse": error**2}
        if piece.bootstrap_se is not None and piece.bootstrap_bias is not None:
            unusable = np.where(np.isnan(error + piece.bootstrap_bias) & ~np.isinf(piece.bootstrap_se), np.nan, 0)
            values |= {"variance": piece.bootstrap_se**2 + unusable, "bootstrap_bias": piece.bootstrap_bias + unusable}
        for name, value in values.items():
            means[name].add(value, weights)
        _group_incidents(piece, incidents)
        kept = [scores] if len(piece.low) == count else []

    # These two are about the mean estimate, so they need a second look.
    bias, fourth = means["bias"], Mean()
    for scores in kept or (Scores(piece, series) for piece in blocks()):
        weights = weights_of(scores.piece, series)
        events["coverage_unbiased"] += total(scores.holds(scores.truth + bias.value), weights)
        fourth.add(np.square(np.square(_errors(scores) - bias.value) / bias.variance), weights)

    columns = _shares(events, count, series.weights is not None)
    for name in ("coverage_unbiased", "coverage_unbiased_mcse"):
        columns[name] = np.where(np.isnan(bias.value), np.nan, columns[name])
    for name in ("width", "interval_score", "bias", "mse", "bootstrap_bias"):
        columns |= {name: means[name].value, f"{name}_mcse": means[name].mcse}
    weights = None if series.weights is None else np.concatenate([series.weights[p.start : p.stop] for p in blocks()])
    columns["width_median"], columns["width_median_mcse"] = _median(
        widths, None if weights is None else weights[:, None]
    )
    sd, R = np.sqrt(bias.variance), bias.weight
    spread_of_variance = 0 if bias.exact else np.sqrt(np.maximum(fourth.value - (R - 3) / (R - 1), 0) / R)
    columns |= {"empirical_se": sd, "empirical_se_mcse": np.where(sd == 0, 0, sd * spread_of_variance / 2)}
    se = np.sqrt(means["variance"].value)
    columns |= {"bootstrap_se": se, "bootstrap_se_mcse": np.where(se == 0, 0, means["variance"].mcse / (2 * se))}
    if series.labels["scheme"] and series.labels["B"]:
        columns["undefined_replicates"] = events["undefined"] / count
    return columns, list(incidents.values())


def _errors(scores: Scores) -> Floats:
    return np.where(np.isfinite(scores.piece.estimate), scores.piece.estimate - scores.truth, np.nan)


def _shares(events: dict[str, Any], count: int, exact: bool) -> dict[str, Any]:
    everything = events["all"]
    columns = {"experiments": count, "failed": events["failed"] * (count / everything)}
    names = ("coverage", "too_low", "too_high", "illegal", "degenerate", "rejection", "coverage_unbiased")
    shares = {name: (events[name], everything) for name in names if name in events}
    shares["coverage_if_ok"] = (events["coverage"], everything - events["failed"])
    for name, (hits, among) in shares.items():
        share = np.minimum(hits / among, 1)
        columns |= {name: share, f"{name}_mcse": share * 0 if exact else np.sqrt(share * (1 - share) / among)}
    coverage = columns["coverage"]
    columns["coverage_low"], columns["coverage_high"] = (coverage, coverage) if exact else wilson(coverage, count)
    return columns


def _group_incidents(piece: Piece, incidents: dict[tuple[str, str], dict[str, Any]]) -> None:
    for kind, notes in (("failure", piece.failure), ("warning", piece.warning)):
        if notes is not None:
            rows, terms = np.nonzero(notes != None)  # noqa: E711
            for row, message in dict.fromkeys(zip(rows.tolist(), notes[rows, terms], strict=True)):
                # Messages that differ in every experiment must not make a table as long as the study.
                shown = message if (kind, message) in incidents or len(incidents) < 20 else "(other messages)"
                first = {"kind": kind, "message": shown, "count": 0, "first": piece.start + row}
                incidents.setdefault((kind, shown), first)["count"] += 1
