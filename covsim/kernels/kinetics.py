"""Concentration curves, and the first-order conditional (FOCE-I) objective of a population of them.

A curve takes the logarithms of k, V, ka and, as far as the model has them, lag, ka2, MTT and f.
"""

import math

import numpy as np

from covsim.contracts import Floats, Numbers
from covsim.kernels.algebra import factor, substitute
from covsim.kernels.compiler import kernel, step

STAGES = 12  # of the transit chain: 11 compartments after the dose's own
_FACTORIAL = float(math.factorial(STAGES))
NUDGE = 1e-6


@step
def _apart(rate: float, k: float) -> float:
    """Equal rates make 0/0 of a smooth function; this close, the curve differs in the seventh digit."""
    return rate if abs(rate - k) > 1e-6 * k else k * (1 + 1e-6)


@kernel
def _after_chain(rate: float, chain: float, t: float, passing: float) -> tuple[float, float]:
    """What is in a compartment that empties at `rate`, fed by a chain of STAGES, and of one stage more.

    `passing` is the Poisson chance of STAGES moves by time t.
    """
    x = (chain - rate) * t
    if abs(x) < 8:  # the closed form would cancel to nothing
        term = total = 1.0
        for j in range(STAGES + 2, STAGES + 60):
            term *= x / j
            total += term
            if abs(term) < 1e-16:
                break
        longer = passing * chain * t / (STAGES + 1) * total
    else:
        term = total = 1.0
        for j in range(1, STAGES + 1):
            term *= x / j
            total += term
        longer = (chain / (chain - rate)) ** (STAGES + 1) * (np.exp(-rate * t) - np.exp(-chain * t) * total)
    return passing + (chain - rate) / chain * longer, longer


@kernel
def curve(logs: Floats, times: Floats, dose: float, values: Floats, slopes: Floats) -> None:
    """Write the concentrations, and their derivatives by each of `logs` in `slopes[n, len(logs)]`."""
    size, k, level = len(logs), np.exp(logs[0]), dose * np.exp(-logs[1])
    ka, lag = _apart(np.exp(logs[2]), k), np.exp(logs[3]) if size > 3 else 0.0
    ka2 = chain = share = 0.0
    if size > 4:
        ka2, chain, share = _apart(np.exp(logs[4]), k), STAGES * np.exp(-logs[5]), np.exp(logs[6])
    for i in range(len(times)):
        t = max(times[i] - lag, 0.0)
        out, into, gain = np.exp(-k * t), np.exp(-ka * t), level * ka / (ka - k)
        direct = gain * (out - into)
        values[i] = (1 - share) * direct
        slopes[i, 0] = (1 - share) * k * (direct / (ka - k) - gain * t * out)
        slopes[i, 2] = (1 - share) * (ka * gain * t * into - k * direct / (ka - k))
        if size > 3:
            slopes[i, 3] = (1 - share) * lag * gain * (k * out - ka * into) * (t > 0)
        if size > 4:
            t = max(times[i], 0.0)
            passing, gain, mean = (
                np.exp(-chain * t) * (chain * t) ** STAGES / _FACTORIAL,
                level * ka2 / (ka2 - k),
                STAGES / chain,
            )
            (out, out_longer), (into, into_longer) = (
                _after_chain(k, chain, t, passing),
                _after_chain(ka2, chain, t, passing),
            )
            delayed = gain * (out - into)
            values[i] += share * delayed
            slopes[i, 0] += share * k * (delayed / (ka2 - k) + gain * (mean * out_longer - t * out))
            slopes[i, 4] = -share * (k * delayed / (ka2 - k) + ka2 * gain * (mean * into_longer - t * into))
            slopes[i, 5] = -share * gain * STAGES * (out - out_longer - into + into_longer)
            slopes[i, 6] = share * (delayed - direct)
        slopes[i, 1] = -values[i]


@kernel
def _subject(
    own: Floats, to_curve: Floats, y: Floats, rows: Numbers, since: Floats, amounts: Floats,
    additive: float, proportional: float, gradient: Floats, information: Floats,
    space: Floats, slopes: Floats,
) -> float:  # fmt: skip
    """One subject's negative log-likelihood at its own log parameters, with its gradient and information.

    The last two entries of the gradient are for the two residual sds.
    """
    size, total, product = len(own), 0.0, 1.0
    logs, values, slope = space[0, :size], space[1], space[2]
    for i in range(size):
        logs[i] = gradient[i] = 0
        for j in range(size):
            logs[i] += to_curve[i, j] * own[j]
            information[i, j] = 0
    gradient[size] = gradient[size + 1] = 0
    curve(logs, since, amounts[0], values, slopes)
    for pair in range(len(rows) if len(rows) > len(y) else 0):  # add up each observation's curves, in place
        row, share = rows[pair] - rows[0], amounts[pair] / amounts[0]
        is_further = pair > 0 and rows[pair - 1] == rows[pair]
        values[row] = share * values[pair] + (values[row] if is_further else 0.0)
        for i in range(size):
            slopes[row, i] = share * slopes[pair, i] + (slopes[row, i] if is_further else 0.0)
    for row in range(len(y)):
        f = values[row]
        variance = additive**2 + (proportional * f) ** 2 + 1e-14
        residual, precision = y[row] - f, 1 / variance
        total, product = total + residual**2 * precision / 2, product * variance
        if not 1e-200 < product < 1e200:
            total, product = total + np.log(product) / 2, 1.0
        by_variance, rise = precision * (1 - residual**2 * precision), proportional**2 * f
        gradient[size] += by_variance * additive
        gradient[size + 1] += by_variance * proportional * f * f
        score, weight = by_variance * rise - residual * precision, precision + 2 * (rise * precision) ** 2
        for i in range(size):
            summed = slopes[row, i]
            if i < 2:  # only k and V differ between the model's parameters and the curve's
                summed = slopes[row, 0] * to_curve[0, i] + slopes[row, 1] * to_curve[1, i]
            slope[i] = summed
            gradient[i] += score * summed
            for j in range(i + 1):
                information[i, j] += weight * summed * slope[j]
    return total + np.log(product) / 2


@kernel
def _precision(information: Floats, random: Numbers, omega: Floats, out: Floats) -> float:
    """Factor I + omega M omega into `out`, and return half its log determinant."""
    product = 1.0
    for a in range(len(random)):
        for b in range(a + 1):
            out[a, b] = omega[a] * omega[b] * information[random[a], random[b]] + (a == b)
    if not factor(out, len(random)):
        return np.nan
    for a in range(len(random)):
        product *= out[a, a]
    return np.log(product)


@kernel
def conditional(
    at: Floats, weights: Floats, modes: Floats, problems: Numbers, to_curve: Floats, random: Numbers,
    ends: Numbers, y: Floats, pair_ends: Numbers, rows: Numbers, since: Floats, amounts: Floats,
) -> tuple[Floats, Floats, Floats]:  # fmt: skip
    """The objective and its gradient, and the information about the typical values, for weighted subjects.

    `at` holds the typical logs, the sds of those in `random` (in rising order), then the additive and the
    proportional residual sd. `modes` has each subject's standardised effects: a warm start and a result.
    The last three describe each pair of an observation and an earlier dose; `pair_ends` says where each subject's end.
    """
    count, size, effects = len(problems), len(to_curve), len(random)
    value, gradient, known = np.zeros(count), np.zeros((count, size + effects + 2)), np.zeros((count, size, size))
    longest = max(pair_ends[0], np.max(pair_ends[1:] - pair_ends[:-1])) if len(ends) > 1 else pair_ends[0]
    space, slopes = np.empty((3, max(longest, size))), np.empty((longest, size))
    own, slope, other = np.empty(size), np.empty(size + 2), np.empty(size + 2)
    information, changed, lower, spare = (
        np.empty((size, size)),
        np.empty((size, size)),
        np.empty((size, size)),
        np.empty((size, size)),
    )
    z, trial, move, by_log, bend = (
        np.empty(effects),
        np.empty(effects),
        np.empty(effects),
        np.empty(size + 2),
        np.empty((size + 2, size)),
    )
    for r, problem in enumerate(problems):
        typical, omega, additive, proportional = at[r, :size], at[r, size:-2], at[r, -2], at[r, -1]
        for subject in range(len(ends)):
            weight = weights[problem, subject]
            first, first_pair = (ends[subject - 1], pair_ends[subject - 1]) if subject else (0, 0)
            if weight == 0 or first == ends[subject]:
                continue
            seen, pairs = y[first : ends[subject]], slice(first_pair, pair_ends[subject])
            whose, t, doses = rows[pairs], since[pairs], amounts[pairs]

            # The mode, by Fisher scoring. The step is fitted to the last one's, which is what halves the count.
            best, stride, found, half_log = np.inf, 1.0, False, np.nan
            for a in range(effects):
                z[a] = trial[a] = modes[problem, subject, a]
            for _ in range(200):
                height = 0.0
                for i in range(size):
                    own[i] = typical[i]
                for a in range(effects):
                    own[random[a]] += omega[a] * trial[a]
                    height += trial[a] ** 2 / 2
                height += _subject(
                    own, to_curve, seen, whose, t, doses, additive, proportional, slope, information, space, slopes
                )
                if not height <= best + 1e-11 * (1 + abs(best)):
                    stride /= 3
                    if best == np.inf or stride < 1e-8:
                        break
                else:
                    half_log, along, length = _precision(information, random, omega, lower), 0.0, 0.0
                    for a in range(effects):
                        other[a] = -trial[a] - omega[a] * slope[random[a]]
                    substitute(lower, other, effects)
                    for a in range(effects):
                        along, length = along + other[a] * move[a], length + move[a] ** 2
                    stride = min(stride / max(1 - along / length, 0.3), 2.0) if best < np.inf else 1.0
                    best, length = height, 0.0
                    for a in range(effects):
                        z[a], move[a], length = trial[a], other[a], length + other[a] ** 2
                    found = length < 1e-12
                    if found or not length < np.inf:
                        break
                    stride = min(stride, 2 / np.sqrt(length))
                for a in range(effects):
                    trial[a] = z[a] + stride * move[a]
            if not found:
                value[r] = np.inf
                break
            value[r] += weight * (best + half_log)

            # How the determinant and the mode answer to each parameter: one difference of the gradient each.
            for i in range(size + 2):
                sds = (additive + NUDGE * (i == size), proportional + NUDGE * (i == size + 1))
                if i >= size and at[r, effects + i] == 0:  # an error that the model does not have
                    by_log[i], bend[i, :] = 0, 0
                    continue
                own[i % size] += NUDGE * (i < size)
                _subject(own, to_curve, seen, whose, t, doses, sds[0], sds[1], other, changed, space, slopes)
                own[i % size] -= NUDGE * (i < size)
                by_log[i] = (_precision(changed, random, omega, spare) - half_log) / NUDGE
                for j in range(size):
                    bend[i, j] = (other[j] - slope[j]) / NUDGE
            for a in range(effects):
                trial[a] = omega[a] * by_log[random[a]]
            substitute(spare if np.isfinite(_precision(bend, random, omega, spare)) else lower, trial, effects)
            for i in range(size + 2):
                for a in range(effects):
                    by_log[i] -= trial[a] * omega[a] * bend[i, random[a]]
                    by_log[i] += bend[i, random[a]] * omega[a] * move[a]  # the step to the mode that was not taken
                by_log[i] += slope[i]
                gradient[r, i if i < size else i + effects] += weight * by_log[i]
            for i in range(size):
                for a in range(effects):
                    other[a] = omega[a] * information[max(i, random[a]), min(i, random[a])]
                substitute(lower, other, effects)
                for j in range(size):
                    known[r, i, j] += weight * information[max(i, j), min(i, j)]
                    for a in range(effects):
                        known[r, i, j] -= (
                            weight * other[a] * omega[a] * information[max(j, random[a]), min(j, random[a])]
                        )
                for a in range(effects):
                    if random[a] == i:
                        modes[problem, subject, a] = z[a] + move[a]
                        through_mode = modes[problem, subject, a] * by_log[i] - trial[a] * slope[i]
                        gradient[r, size + a] += weight * (through_mode + other[a])
    return value, gradient, known


@kernel
def concentrations(logs: Floats, times: Floats, doses: Floats) -> Floats:
    """[N] one concentration for each row of `logs[N, size]`."""
    out, slopes = np.empty(len(times)), np.empty((1, logs.shape[1]))
    for row in range(len(times)):
        curve(logs[row], times[row : row + 1], doses[row], out[row : row + 1], slopes)
    return out
