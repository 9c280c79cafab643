"""Kernels that draw rows, ranks and other whole numbers."""

from typing import Any

import numpy as np

from covsim.contracts import Column, Floats, Indices
from covsim.kernels.compiler import add_row, kernel, step, wide_multiply
from covsim.kernels.generator import State, Words, next_word, seeded, u64, uniform

BLOCK = 64  # resamples from one seeding, where each is cheap


@step
def _below(state: State, bound: Any) -> tuple[Any, State]:
    """One exactly uniform integer below `bound` (Lemire 2019)."""
    while True:
        word, state = next_word(state)
        index, rest = wide_multiply(word, u64(bound))
        if rest >= u64(bound) or rest >= (u64(0) - u64(bound)) % u64(bound):
            return index, state


@step
def _batching(bound: Any) -> tuple[int, Any, Any]:
    """How many indices to cut from one word, the size of their joint range, and its rejection zone.

    Multiplying a word by `bound` over and over yields the digits of one integer below bound^digits,
    so one rejection test makes them all exactly uniform (Brackett-Rozinsky and Lemire 2024).
    """
    best = (1, bound, (u64(0) - bound) % bound)
    joint = bound
    for digits in range(2, 64):
        overflow, joint = wide_multiply(joint, bound)
        if overflow:
            break
        rejected = (u64(0) - joint) % joint
        if rejected <= u64(2**60):  # at most one word in 16
            best = (digits, joint, rejected)
    return best


@step
def _accept(state: State, joint: Any, rejected: Any) -> tuple[Any, State]:
    while True:
        word, state = next_word(state)
        if word * joint >= rejected:
            return word, state


@step
def _four_words(state: State, joint: Any, rejected: Any) -> tuple[Any, Any, Any, Any, State]:
    """Resamples are drawn four abreast, so that no multiplication waits for the one before."""
    w0, state = _accept(state, joint, rejected)
    w1, state = _accept(state, joint, rejected)
    w2, state = _accept(state, joint, rejected)
    w3, state = _accept(state, joint, rejected)
    return w0, w1, w2, w3, state


@step
def _block(size: int) -> int:
    return BLOCK if size <= 256 else 4


@kernel
def indices(words: Words, bound: int, size: int, start: int, stop: int) -> Indices:
    """[E, B, size] uniform indices below `bound`, for resamples `start` to `stop`."""
    n, block = u64(bound), _block(size)
    digits, joint, rejected = _batching(n)
    first = start - start % block
    out = np.empty((len(words), (stop - first + 3) // 4 * 4, size), dtype=np.int32)
    for e in range(len(words)):
        state = (u64(0), u64(0), u64(0), u64(0))
        for b in range(first, stop, 4):
            if b % block == 0:
                state = seeded(words, e, b // block)
            rows = out[e, b - first : b - first + 4]
            for done in range(0, size, digits):
                w0, w1, w2, w3, state = _four_words(state, joint, rejected)
                for i in range(u64(done), u64(min(done + digits, size))):
                    rows[0, i], w0 = wide_multiply(w0, n)
                    rows[1, i], w1 = wide_multiply(w1, n)
                    rows[2, i], w2 = wide_multiply(w2, n)
                    rows[3, i], w3 = wide_multiply(w3, n)
    return out[:, start - first : stop - first]


@kernel
def into_lanes(table: Column, pool: Floats | None, words: Words, e: int, size: int, first: int) -> None:
    """What `indices` would draw, for a resample in each lane of the table, from the start of a block on.

    It writes the drawn values of the `pool` to `table[size, lanes]`; without one, it counts rows in `table[n, lanes]`.
    The lanes are a power of two, and at least four.
    """
    n = u64(len(table) if pool is None else len(pool))
    block, flat, width = _block(size), table.ravel(), u64(table.shape[1])
    shift = u64(np.log2(width) + 0.5)  # the multiplier is busy enough with the indices
    digits, joint, rejected = _batching(n)
    state = (u64(0), u64(0), u64(0), u64(0))
    for lane in range(0, table.shape[1], 4):
        if (first + lane) % block == 0:
            state = seeded(words, e, (first + lane) // block)
        at = u64(lane)
        for done in range(0, size, digits):
            w0, w1, w2, w3, state = _four_words(state, joint, rejected)
            for _ in range(min(digits, size - done)):
                i0, w0 = wide_multiply(w0, n)
                i1, w1 = wide_multiply(w1, n)
                i2, w2 = wide_multiply(w2, n)
                i3, w3 = wide_multiply(w3, n)
                if pool is None:
                    flat[(i0 << shift) + at] += 1
                    flat[(i1 << shift) + at + u64(1)] += 1
                    flat[(i2 << shift) + at + u64(2)] += 1
                    flat[(i3 << shift) + at + u64(3)] += 1
                else:
                    flat[at], flat[at + u64(1)] = pool[i0], pool[i1]
                    flat[at + u64(2)], flat[at + u64(3)] = pool[i2], pool[i3]
                    at += width


@step
def _add_rows(four: Any, totals: Any, table: Floats, count: int) -> tuple[Any, Any]:
    """Cut `count` indices into `table` from each of four words, and add those rows to four totals."""
    (w0, w1, w2, w3), (t0, t1, t2, t3), n = four, totals, u64(len(table))
    while count > 0:
        i0, w0 = wide_multiply(w0, n)
        i1, w1 = wide_multiply(w1, n)
        i2, w2 = wide_multiply(w2, n)
        i3, w3 = wide_multiply(w3, n)
        t0, t1 = add_row(t0, table, i0), add_row(t1, table, i1)
        t2, t3 = add_row(t2, table, i2), add_row(t3, table, i3)
        count -= 1
    return (w0, w1, w2, w3), (t0, t1, t2, t3)


@kernel
def _block_means(state: State, table: Floats, pairs: Any, zeros: Any, size: int, batching: Any, out: Floats) -> None:
    """A function of its own, so that the loop around it does not take its registers."""
    digits, joint, rejected = batching
    for b in range(0, out.shape[1], 4):
        totals, left = (zeros, zeros, zeros, zeros), size
        while left > 0:
            w0, w1, w2, w3, state = _four_words(state, joint, rejected)
            four, count = (w0, w1, w2, w3), min(left, digits)
            if pairs is not None:
                # One index below n^2 is the very two indices below n that the word would have given.
                four, totals = _add_rows(four, totals, pairs, count >> 1)
                count &= 1
            _, totals = _add_rows(four, totals, table, count)
            left -= digits
        t0, t1, t2, t3 = totals
        for f in range(len(zeros)):
            out[f, b], out[f, b + 1] = t0[f] / size, t1[f] / size
            out[f, b + 2], out[f, b + 3] = t2[f] / size, t3[f] / size


@kernel
def _sum_pairs(table: Floats, pairs: Floats) -> None:
    for i in range(len(table)):
        for j in range(len(table)):
            for f in range(table.shape[1]):
                pairs[i * len(table) + j, f] = table[i, f] + table[j, f]


@kernel
def means(words: Words, tables: Floats, pairs: Any, zeros: Any, size: int, start: int, stop: int) -> Floats:
    """[F, E, B] means of the rows of `tables[E, n, F]` that `indices` would draw, never stored.

    `zeros` is a tuple of F zeros: see `add_row`. `pairs` is None, or room for the sums of all pairs of rows.
    """
    block, batching = _block(size), _batching(u64(tables.shape[1]))
    first = start - start % block
    out = np.empty((len(zeros), len(words), (stop - first + 3) // 4 * 4))
    for e in range(len(words)):
        if pairs is not None:
            _sum_pairs(tables[e], pairs)
        for b in range(first, stop, block):
            part = out[:, e, b - first : b - first + block]
            _block_means(seeded(words, e, b // block), tables[e], pairs, zeros, size, batching, part)
    return out[:, :, start - first : stop - first]


@kernel
def within_strata(words: Words, order: Indices, ends: Indices, tables: Any, zeros: Any, start: int, out: Any) -> None:
    """Write `out[E, B, n]`: indices, each drawn from the stratum of the row whose place it takes.

    `order[e]` lists the rows stratum by stratum, and `ends[e, i]` is where the stratum at i ends. Given
    `tables[E, n, F]` in that order, and F `zeros`, it writes the [E, B, F] means of the drawn rows instead.
    """
    n = order.shape[1]
    digits, joint, rejected = np.empty(n, np.int64), np.empty(n, np.uint64), np.empty(n, np.uint64)
    for e in range(len(words)):
        rows, first = order[e], 0
        if tables is not None:
            table = tables[e]
        while first < n:
            digits[first], joint[first], rejected[first] = _batching(u64(ends[e, first] - first))
            first = ends[e, first]
        for b in range(0, out.shape[1], 2):  # two abreast, so that no multiplication waits for the one before
            c = min(b + 1, out.shape[1] - 1)
            state_b, state_c = seeded(words, e, start + b), seeded(words, e, start + c)
            first, totals_b, totals_c = 0, zeros, zeros
            while first < n:
                end, done, most = ends[e, first], first, digits[first]
                while done < end:
                    word_b, state_b = _accept(state_b, joint[first], rejected[first])
                    word_c, state_c = _accept(state_c, joint[first], rejected[first])
                    for i in range(u64(done), u64(min(done + most, end))):
                        offset_b, word_b = wide_multiply(word_b, u64(end - first))
                        offset_c, word_c = wide_multiply(word_c, u64(end - first))
                        if tables is None:
                            out[e, b, np.uint32(rows[i])] = rows[u64(first) + offset_b]
                            out[e, c, np.uint32(rows[i])] = rows[u64(first) + offset_c]
                        else:
                            totals_b = add_row(totals_b, table, u64(first) + offset_b)
                            totals_c = add_row(totals_c, table, u64(first) + offset_c)
                    done += most
                first = end
            if tables is not None:
                for f in range(len(zeros)):
                    out[e, b, f], out[e, c, f] = totals_b[f] / n, totals_c[f] / n


@kernel
def distinct(words: Words, bound: int, size: int, start: int, stop: int) -> Indices:
    """[E, B, size] indices below `bound` without replacement: a Fisher-Yates shuffle cut short."""
    out = np.empty((len(words), stop - start, size), dtype=np.int32)
    pool, swapped = np.arange(bound).astype(np.int32), np.empty(size, dtype=np.uint64)
    for e in range(len(words)):
        for b in range(start, stop):
            state = seeded(words, e, b)
            for i in range(size):
                offset, state = _below(state, bound - i)
                swapped[i] = u64(i) + offset
                out[e, b - start, i] = pool[swapped[i]]
                pool[swapped[i]] = pool[i]
            for place in swapped:
                pool[place] = place
    return out


@kernel
def all_but_one(experiments: int, n: int, start: int, stop: int) -> Indices:
    """[E, B, n - 1] the indices without each of those from `start` to `stop` in turn."""
    out = np.empty((experiments, stop - start, n - 1), dtype=np.int32)
    for e in range(experiments):
        for b in range(stop - start):
            row, left_out = out[e, b], np.int32(start + b)
            for i in range(n - 1):
                row[i] = np.int32(i) + np.int32(np.int32(i) >= left_out)
    return out


@kernel
def blocks(words: Words, n: int, length: float, geometric: bool, start: int, stop: int) -> Indices:
    """[E, B, n] indices in runs that wrap around, of fixed or of geometric length."""
    out = np.empty((len(words), stop - start, n), dtype=np.int32)
    scale = 1 / np.log1p(-1 / length)
    for e in range(len(words)):
        for b in range(start, stop):
            state, resample, done = seeded(words, e, b), out[e, b - start], 0
            while done < n:
                source, state = _below(state, n)
                run = length
                if geometric:
                    u, state = uniform(state)
                    run = 1 + np.log(u) * scale
                end = int(min(done + run, n))
                for i in range(u64(done), u64(end)):
                    resample[i] = source
                    source = source + u64(1) if source + u64(1) < u64(n) else u64(0)
                done = end
    return out


@kernel
def alias_table(probabilities: Floats) -> tuple[Words, Indices]:
    """Walker's alias table: slot i yields i where the rest of the word is under `keep[i]`."""
    slots = len(probabilities)
    mass = probabilities * (slots / probabilities.sum())
    keep, alias = np.empty(slots, dtype=np.uint64), np.empty(slots, dtype=np.int32)
    queue, light, heavy = np.empty(slots, dtype=np.int64), 0, slots
    for i in range(slots):
        keep[i], alias[i] = 0, i
        if mass[i] < 1:
            queue[light], light = i, light + 1
        else:
            queue[heavy - 1], heavy = i, heavy - 1
    while light > 0 and heavy < slots:
        small, large = queue[light - 1], queue[heavy]
        keep[small], alias[small] = u64(max(mass[small], 0.0) * 2.0**63) * u64(2), large
        mass[large] -= 1 - mass[small]
        if mass[large] < 1:
            queue[light - 1], heavy = large, heavy + 1
        else:
            light -= 1
    return keep, alias


@kernel
def from_table(words: Words, keep: Words, alias: Indices, start: int, stop: int) -> Indices:
    """[E, B] outcomes of an `alias_table`, one word each."""
    first = start - start % BLOCK
    out = np.empty((len(words), stop - first), dtype=np.int32)
    for e in range(len(words)):
        row = out[e]
        for base in range(first, stop, BLOCK):
            state = seeded(words, e, base // BLOCK)
            for b in range(u64(base - first), u64(min(base + BLOCK, stop) - first)):
                word, state = next_word(state)
                slot, rest = wide_multiply(word, u64(len(keep)))
                other = alias[slot]
                row[b] = other + (np.int32(slot) - other) * (rest < keep[slot])  # no branch to mispredict
    return out[:, start - first :]


@step
def _tilted(state: State, cell: int, power: int) -> tuple[float, State]:
    """A point of [cell, cell + 1) with density in proportion to its (power - 1)-th power."""
    u, state = uniform(state)
    floor = (cell / (cell + 1)) ** float(power)
    return (cell + 1) * (floor + u * (1 - floor)) ** (1 / power), state


@kernel
def around_ranks(words: Words, lower: Indices, upper: Indices, k: int, n: int, start: int) -> Indices:
    """[E, B, n] sorted-sample indices of resamples whose k-th and next smallest are already drawn.

    An index is the floor of a uniform on (0, n). Given the two order statistics, the rest are uniform
    below the first and above the second.
    """
    out = np.empty((lower.shape[0], lower.shape[1], n), dtype=np.int32)
    for e in range(len(words)):
        for b in range(lower.shape[1]):
            state, resample = seeded(words, e, start + b), out[e, b]
            left, right = 1.0, float(n)
            while left + right > n:
                left, state = _tilted(state, lower[e, b], k)
                right, state = _tilted(state, n - 1 - upper[e, b], n - k)
            for i in range(k - 1):
                u, state = uniform(state)
                resample[i] = int(u * left)
            resample[k - 1], resample[k] = lower[e, b], upper[e, b]
            for i in range(k + 1, n):
                u, state = uniform(state)
                resample[i] = n - 1 - int(u * right)
    return out


@kernel
def subset_sums(words: Words, x: Floats, size: int, count: int) -> Floats:
    """[2, E, count] the sums of `size` of the values `x[E, n]`, drawn without replacement, and of their squares."""
    out = np.empty((2, len(x), count))
    n = x.shape[1]
    for e in range(len(x)):
        state = seeded(words, e, 0)
        values = x[e].copy()
        for b in range(count):
            total = square = 0.0
            for i in range(size):  # the first steps of Fisher and Yates's shuffle, which may start from any order
                step_ahead, state = _below(state, n - i)
                j = i + np.int64(step_ahead)
                value = values[j]
                values[j] = values[i]
                values[i] = value
                total += value
                square += value * value
            out[0, e, b] = total
            out[1, e, b] = square
    return out
