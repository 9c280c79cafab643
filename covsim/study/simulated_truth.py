"""A truth that nobody knows, found as the statistic's value at a very large n."""

import time
from collections.abc import Sequence

import numpy as np

from covsim.contracts import ROUNDING, Floats, Population, Samples, Statistic, Truth
from covsim.contracts.arrays import is_missing
from covsim.streams import Streams, digest

ACCURACY = 0.005  # of the estimate's standard deviation
BATCHES = 40
PATIENCE = 60.0  # seconds that one truth may take
LARGEST_SAMPLE = 2 * 10**7


class CannotSimulate(Exception):
    """Its message completes the sentence "The truth is not known, and ..."."""


class MayBeBiased(CannotSimulate):
    """The statistic's large-sample value need not be what the study aims at."""


def _has_gaps(samples: Samples) -> bool:
    return any(is_missing(column).any() for column in samples.columns.values())


def _has_ties(values: Floats) -> bool:
    """Among the finite ones, to 12 digits."""
    values = values[np.isfinite(values)]
    magnitude = int(np.log10(np.abs(values).max() or 1))
    return len(np.unique(values.round(12 - magnitude))) < 0.98 * len(values)


class Simulation:
    """The statistic on ever larger samples. It depends on no seed of the study's."""

    def __init__(self, population: Population, statistic: Statistic, n: int, must_be_plain: bool = False) -> None:
        self.population = population
        self.statistic = statistic
        self.n = n
        self.must_be_plain = must_be_plain  # one column without gaps, which leaves no room for confounding
        self.started = time.monotonic()

    def _samples(self, size: int, experiments: int, counter: int) -> Samples:
        streams = Streams.named(digest("truth", size, counter), range(experiments))
        columns = self.population.draw(next(streams.generators()), experiments, size)
        samples = Samples.of(columns, streams.child("statistic"), self.population.design)
        if self.must_be_plain and len(samples.columns) > 1:
            raise MayBeBiased("its samples have several columns")
        if self.must_be_plain and any(_has_gaps(same) for _, same in samples.by_size()):
            raise MayBeBiased("its samples have missing values")
        return samples

    def _values(self, size: int, count: int) -> Floats:
        together = max(1, 2**18 // size)
        with np.errstate(all="ignore"):
            batches = (self._samples(size, min(together, count - at), at) for at in range(0, count, together))
            return np.concatenate(
                [self.statistic.compute(same) for samples in batches for _, same in samples.by_size()]
            )

    def _afford(self, size: int, count: int) -> None:
        """Work up to `size`, so that a statistic that is slow in n is found out before it fills the memory."""
        if size > LARGEST_SAMPLE:
            raise CannotSimulate("simulating it would need too large a sample")
        tried, before = self.n, np.inf
        while tried * 4 < size:
            tried *= 4
            samples, start = self._samples(tried, 1, 0), time.process_time()
            with np.errstate(all="ignore"):
                self.statistic.compute(samples)
            took = time.process_time() - start
            growth = np.clip(np.log(took / before + 1e-9) / np.log(4), 1, 2) if before > 0.005 else 1
            if took > 0.1 and count * took * (size / tried) ** growth > PATIENCE:
                raise CannotSimulate("simulating it would take too long")
            before = took

    def _mean(self, size: int, count: int) -> tuple[Floats, Floats]:
        self._afford(size, count)
        values = self._values(size, count)
        if not np.isfinite(values).all():
            raise CannotSimulate("the statistic is undefined on a large sample")
        return values.mean(axis=0), values.std(axis=0, ddof=1) / np.sqrt(count)

    def _spread(self) -> Floats:
        """The estimate's sd, or less where a few wild estimates would flatter it."""
        values = np.ma.masked_invalid(self._values(self.n, 400)).filled(np.nan)
        if (np.isfinite(values).sum(axis=0) < 20).any():
            raise CannotSimulate("the statistic is undefined on most samples")
        if any(_has_ties(column) for column in values.T):
            raise CannotSimulate("a simulated one is not exact enough where the statistic is discrete")
        low, high = np.nanquantile(values, [0.025, 0.975], axis=0)
        return np.minimum(np.nanstd(values, axis=0), (high - low) / 3)

    def _has_atoms(self) -> bool:
        samples = self._samples(max(5000, self.n), 1, 0)
        laws = [self.population.law(name) for name in samples.measured]
        if all(laws) and not self.population.outgrew_its_truth:
            return all(law.has_atoms for law in laws if law)
        return all(len(np.unique(samples.columns[name])) < 0.995 * samples.n for name in samples.measured)

    def truth(self) -> Truth:
        """To within `ACCURACY`."""
        if self.population.sets_its_size and not self.population.own_n:
            raise CannotSimulate("it cannot be simulated, since the population takes no n")
        if self._has_atoms():
            raise CannotSimulate("a simulated one is not exact enough where values are tied, as discrete ones are")
        # 0.85 leaves room for the error of the two standard deviations that are compared.
        allowed = 0.85 * ACCURACY * self._spread()
        size = int(2 * self.n / ACCURACY**2 / BATCHES)
        value, mcse = self._mean(size, BATCHES)
        smaller, smaller_mcse = self._mean(size // 4, BATCHES)
        slack = allowed + ROUNDING * np.abs(value)
        if (np.abs(value - smaller) > 5 * np.hypot(mcse, smaller_mcse) + slack).any() or (mcse > 5 * slack).any():
            raise CannotSimulate("the statistic does not settle as n grows")
        count = BATCHES
        while (mcse > slack).any():
            count = int(count * 1.3 * np.max(mcse / slack) ** 2)
            if count > 50 * BATCHES or time.monotonic() - self.started > PATIENCE:
                raise CannotSimulate("simulating it would take too long")
            value, mcse = self._mean(size, count)
        return Truth(value, mcse)

    def rough(self) -> Truth:
        """From a few samples that are 200 times as large as the study's."""
        return Truth(*self._mean(200 * self.n, 20))

    def contradicts(self, truth: Floats, places: Sequence[int]) -> bool:
        """Whether large samples speak against the truth given for some terms. With missing values they cannot."""
        if _has_gaps(self._samples(max(5000, self.n), 1, 0)):
            return False
        try:
            rough = self.rough()
        except CannotSimulate:
            return True
        allowed = 8 * rough.mcse + 1e-9 * np.abs(rough.values)
        return bool((np.abs(rough.values[places] - truth) > allowed[places]).any())
