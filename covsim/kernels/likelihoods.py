"""Negative log-likelihoods of generalised linear models, with what Newton's method needs of them."""

import numpy as np

from covsim.contracts import Floats, Numbers
from covsim.kernels.algebra import accumulate
from covsim.kernels.compiler import kernel, step, summing_kernel


@step
def _predict(design: Floats, coefficients: Floats, size: int, count: int, out: Floats) -> None:
    """From the first `size` coefficients. A further row of the design is the offset."""
    for row in range(count):
        out[row] = coefficients[0] * design[0, row]
    if len(design) > size:
        for row in range(count):
            out[row] += design[size, row]
    for i in range(1, size):
        for row in range(count):
            out[row] += coefficients[i] * design[i, row]


@kernel
def glm(
    designs: Floats, owners: Numbers, y: Floats, weights: Floats, problems: Numbers, at: Floats, logistic: bool
) -> tuple[Floats, Floats, Floats]:
    """Logistic or Poisson. Problem p has `designs[owners[p]]`, shaped [P, n], and its own `y` and `weights`.

    For events out of trials, `y` is their share and the weight counts the trials.
    """
    count, size, n = len(problems), at.shape[1], designs.shape[2]
    value, gradient, triangle = np.empty(count), np.empty((count, size)), np.empty((count, size * (size + 1) // 2))
    linear, scores, curvatures, rows = np.empty(n), np.empty(n), np.empty(n), np.empty(n + 1, dtype=np.uint32)
    for r, problem in enumerate(problems):
        design, own, counts, total, drawn = designs[owners[problem]], y[problem], weights[problem], 0.0, 0
        _predict(design, at[r], size, n, linear)
        for row in range(n):  # list the drawn rows without a branch, which would be a coin toss
            rows[drawn], scores[row], curvatures[row] = row, 0, 0
            drawn += counts[row] > 0
        is_separated, product = logistic, 1.0
        for row in rows[:drawn]:
            eta, weight = linear[row], counts[row]
            if logistic:
                # Through the smaller probability, so that near separation no digit of it is lost.
                odds, side = np.exp(-abs(eta)), 1.0 * (eta > 0)
                is_separated &= (own[row] == side) & (abs(eta) > 1e-6)
                rarer = odds / (1 + odds)
                total += weight * (side - own[row]) * eta
                whole, term = np.int32(weight), 1 + odds
                if (whole == weight) & (whole < 4) & (product < 1e300):  # one logarithm then serves many rows
                    product *= (term if whole & 1 else 1.0) * (term * term if whole & 2 else 1.0)
                else:
                    total += weight * np.log(term)
                    if product >= 1e300:
                        total, product = total + np.log(product), 1.0
                scores[row], curvatures[row] = (
                    weight * (side - own[row] + (1 - 2 * side) * rarer),
                    weight * rarer * (1 - rarer),
                )
            else:
                mean = np.exp(eta)
                total += weight * (mean - own[row] * eta)
                scores[row], curvatures[row] = weight * (mean - own[row]), weight * mean
        # Coefficients that put every row on its own side prove that there is no maximum, so the search can end.
        value[r] = -np.inf if is_separated else total + np.log(product)
        accumulate(design, scores, curvatures, n, gradient[r], triangle[r])
    return value, gradient, triangle


@summing_kernel
def _events(odds: Floats, weights: Floats, first: int, last: int, factor: float) -> tuple[float, float]:
    """A group's expected events, and their variance, when its odds are multiplied by `factor`."""
    expected = variance = 0.0
    for row in range(np.uint64(first), np.uint64(last)):
        other = 1 / (1 + odds[row] * factor)
        expected += weights[row] * (1 - other)
        variance += weights[row] * (1 - other) * other
    return expected, variance


@summing_kernel
def _log_sum(odds: Floats, weights: Floats, first: int, last: int, factor: float) -> float:
    """The sum of weight x log(1 + odds x factor): one logarithm of a product, wherever that is exact."""
    product, usual = 1.0, True
    for row in range(np.uint64(first), np.uint64(last)):
        term, weight = 1 + odds[row] * factor, weights[row]
        whole, square = np.int32(weight), term * term
        usual &= (whole == weight) & (whole < 8)
        product *= (
            (term if whole & 1 else 1.0) * (square if whole & 2 else 1.0) * (square * square if whole & 4 else 1.0)
        )
    if usual and product < 1e300:
        return np.log(product)
    total = 0.0
    for row in range(first, last):
        total += weights[row] * np.log1p(odds[row] * factor)
    return total


@kernel
def _mode(odds: Floats, weights: Floats, first: int, last: int, events: float, sd: float, z: float) -> float:
    """The group's most likely standardised effect, by Newton's method kept inside a bracket."""
    low, high = -np.inf, np.inf
    for _ in range(200):
        expected, variance = _events(odds, weights, first, last, np.exp(sd * z))
        slope = sd * (events - expected) - z
        move = slope / (1 + sd * sd * variance)
        if abs(move * sd) < 1e-5:  # the error that is left is its square
            return z + move
        low, high = (z, high) if slope > 0 else (low, z)
        z += move / max(1.0, abs(move * sd) / 2)
        z = z if low < z < high else (low + high) / 2
    return np.nan


@summing_kernel
def drawn_rows(
    design: Floats, y: Floats, ends: Numbers, order: Numbers, weights: Floats
) -> tuple[Floats, Floats, Numbers, Floats]:
    """For each resample, only its rows, group by group: design, weights, where groups end, and totals of y.

    The totals are each group's events, then the sum of y times each column of the design.
    """
    count, (size, n), groups = len(weights), design.shape, len(ends)
    designs, kept, weighted = np.empty((count, size, n + 1)), np.empty((count, n + 1)), np.empty(n)
    stops, totals, rows = (
        np.empty((count, groups), dtype=np.intp),
        np.zeros((count, groups + size)),
        np.empty(n + 1, dtype=np.uint32),
    )
    for r in range(count):
        drawn = first = 0
        for group in range(groups):
            events = 0.0
            for row in range(np.uint64(first), np.uint64(ends[group])):
                weight = weights[r, np.uint64(order[row])]
                rows[np.uint64(drawn)], kept[r, np.uint64(drawn)] = row, weight
                drawn, events = drawn + (weight > 0), events + weight * y[row]
            stops[r, group], totals[r, group], first = drawn, events, ends[group]
        for at in range(drawn):
            weighted[at] = kept[r, at] * y[rows[at]]
        for i in range(size):
            total = 0.0
            for at in range(drawn):
                designs[r, i, at] = design[i, rows[at]]
                total += weighted[at] * designs[r, i, at]
            totals[r, groups + i] = total
    return designs, kept, stops, totals


@step
def _odds(design: Floats, coefficients: Floats, size: int, count: int, out: Floats) -> None:
    _predict(design, coefficients, size, count, out)
    for row in range(np.uint64(count)):
        out[row] = np.exp(out[row])


@summing_kernel
def random_intercept(
    designs: Floats, weights: Floats, stops: Numbers, totals: Floats, copies: Floats,
    modes: Floats, problems: Numbers, at: Floats,
) -> tuple[Floats, Floats, Floats]:  # fmt: skip
    """Laplace's approximation for a logistic model whose groups' intercepts are sd x N(0, 1).

    `at` holds the coefficients, then sd. In that form sd = 0 is an ordinary point. The gradient is exact;
    the curvature treats each group's likelihood as normal. `modes` is both the warm start and a result.
    `copies` counts how often each group was drawn. Problems that have the same rows share one entry of the first three.
    """
    count, size, groups, n = len(problems), at.shape[1] - 1, stops.shape[1], weights.shape[1]
    value, gradient = np.empty(count), np.zeros((count, size + 1))
    triangle = np.zeros((count, (size + 1) * (size + 2) // 2))
    odds, scores, curvatures, cross = np.empty(n), np.empty(n), np.empty(n), np.empty(size)
    own_gradient, own_triangle = np.empty(size), np.empty(size * (size + 1) // 2)
    for r, problem in enumerate(problems):
        own = min(problem, len(designs) - 1)
        design, counts, sd, total, first = designs[own], weights[own], at[r, size], 0.0, 0
        _odds(design, at[r], size, stops[own, groups - 1], odds)
        for group in range(groups):
            last, events, times = stops[own, group], totals[problem, group], copies[problem, group]
            if times == 0:
                for row in range(np.uint64(first), np.uint64(last)):
                    scores[row] = curvatures[row] = 0
                first = last
                continue
            z = _mode(odds, counts, first, last, events, sd, modes[problem, group])
            modes[problem, group], factor = z if np.isfinite(z) else 0.0, np.exp(sd * z)
            expected = variance = skew = 0.0
            for row in range(np.uint64(first), np.uint64(last)):
                other = 1 / (1 + odds[row] * factor)
                scores[row], curvatures[row] = other, counts[row] * (1 - other) * other
                expected += counts[row] * (1 - other)
                variance += curvatures[row]
                skew += curvatures[row] * (2 * other - 1)
            spread, excess = 1 + sd * sd * variance, events - expected
            height = _log_sum(odds, counts, first, last, factor) - events * sd * z + (z * z + np.log(spread)) / 2
            total += times * height
            # The last term of the value moves with the variance, directly and through the mode.
            pull, through_mode = sd * sd / (2 * spread), skew * sd * sd / spread
            for row in range(np.uint64(first), np.uint64(last)):
                other = scores[row]
                scores[row] = counts[row] * (1 - other) + pull * curvatures[row] * (2 * other - 1 - through_mode)
            if times != 1:
                for row in range(np.uint64(first), np.uint64(last)):
                    scores[row], curvatures[row] = times * scores[row], times * curvatures[row]
            drift = z + sd * (excess - sd * z * variance) / spread
            gradient[r, size] += times * (sd * variance / spread + pull * skew * drift - z * excess)
            place, score, shrinkage = 0, excess + sd * z * variance, 2 * pull / times
            for i in range(size):
                summed = 0.0
                for row in range(np.uint64(first), np.uint64(last)):
                    summed += curvatures[row] * design[i, row]
                cross[i] = summed
                for j in range(i + 1):
                    triangle[r, place] -= shrinkage * cross[i] * cross[j]
                    place += 1
            with_sd = 2 * sd * score / spread**2
            for i in range(size):
                triangle[r, place + i] += with_sd * cross[i]
            bend = variance * (2 - spread) - score * score * (4 - 3 * spread) / spread
            triangle[r, place + size] += times * bend / spread**2
            first = last
        accumulate(design, scores, curvatures, first, own_gradient, own_triangle)
        for i in range(size):
            gradient[r, i] = own_gradient[i] - totals[problem, groups + i]
            total -= at[r, i] * totals[problem, groups + i]
        for place in range(len(own_triangle)):
            triangle[r, place] += own_triangle[place]
        value[r] = total
    return value, gradient, triangle


@kernel
def predicted_effects(
    designs: Floats,
    weights: Floats,
    stops: Numbers,
    totals: Floats,
    modes: Floats,
    at: Floats,
    nodes: Floats,
    masses: Floats,
) -> Floats:
    """[R, groups] posterior means by adaptive Gauss-Hermite quadrature; with one node, the modes."""
    size, odds, out = at.shape[1] - 1, np.empty(weights.shape[1]), np.empty(modes.shape)
    for r in range(len(at)):
        own = min(r, len(designs) - 1)
        sd, first, counts = at[r, size], 0, weights[own]
        _odds(designs[own], at[r], size, stops[own, -1], odds)
        for group in range(stops.shape[1]):
            last, events = stops[own, group], totals[r, group]
            mode = _mode(odds, counts, first, last, events, sd, modes[r, group])
            if len(nodes) > 1:
                scale = 1 / np.sqrt(1 + sd * sd * _events(odds, counts, first, last, np.exp(sd * mode))[1])
                peak = events * sd * mode - _log_sum(odds, counts, first, last, np.exp(sd * mode)) - mode * mode / 2
                mass = moment = 0.0
                for k in range(len(nodes)):
                    z = mode + scale * nodes[k]
                    height = events * sd * z - _log_sum(odds, counts, first, last, np.exp(sd * z)) - z * z / 2
                    part = masses[k] * np.exp(height - peak + nodes[k] ** 2 / 2)
                    mass, moment = mass + part, moment + part * z
                mode = moment / mass
            out[r, group], first = sd * mode, last
    return out
