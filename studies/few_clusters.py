"""A policy that is given to whole clusters, of which there are few."""

import numpy as np

from covsim.contracts import Floats


def schools(n: int, rng: np.random.Generator, effect: float = 0, spread: float = 0) -> dict[str, Floats]:
    """n clusters, every third one treated, with an icc of 0.2. Their sizes are 20, or lognormal around that."""
    sizes = np.maximum(np.rint(20 * rng.lognormal(0, spread, n)), 2).astype(int)
    school = np.repeat(np.arange(n), sizes)
    treated = (school % 3 == 0).astype(float)
    y = effect * treated + np.sqrt(0.2) * rng.normal(size=n)[school] + np.sqrt(0.8) * rng.normal(size=len(school))
    return {"y": y, "treated": treated, "school": school.astype(float)}


def slope(effect: float) -> dict[str, float]:
    """The truth of the one term that the study is about."""
    return {"treated": effect}


def jackknife(y: Floats, treated: Floats, school: Floats) -> dict[str, float]:
    """The error from leaving out each cluster in turn (CV3), on one degree of freedom fewer than there are clusters."""
    members = school == np.unique(school)[:, None]
    arms = np.array([1 - treated, treated])
    sums, counts = arms @ y, arms.sum(axis=1)
    estimate = np.diff(sums / counts)[0]
    without_each = np.diff((sums - members @ (arms * y).T) / (counts - members @ arms.T))
    df = len(members) - 1
    return {"estimate": estimate, "se": np.sqrt(df * np.mean((without_each - estimate) ** 2)), "df": df}
