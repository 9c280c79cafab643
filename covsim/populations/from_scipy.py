"""SciPy's distributions as populations. What SciPy says of one is checked before it serves as a truth."""

import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
import scipy
from pydantic import ConfigDict, model_validator
from scipy import special

from covsim.contracts import Floats, Law
from covsim.errors import own_warning_filters, unknown
from covsim.populations.distributions import OneColumn
from covsim.populations.laws import ScipyLaw

DRAWS = 50_000  # that are compared with the stated distribution
UNLIKELY = 1e-12  # the chance of a false alarm in each comparison


class UncheckedScipyLaw(ScipyLaw):
    """For some families SciPy's formulas give a number where the moment is infinite, so the tails are looked at."""

    def _defines(self, *methods: str) -> bool:
        is_family = isinstance(self.family, scipy.stats.rv_continuous | scipy.stats.rv_discrete)
        return not is_family or any(name in vars(type(self.family)) for name in methods)

    def has_moment(self, order: int) -> bool:
        """A tail that falls as x^-a has the moments of order under a."""
        if not self._defines("_ppf", "_isf"):
            return True
        tails = zip(self.support, (self.family.ppf, self.family.isf), strict=True)
        with own_warning_filters(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            return all(self._tail_exponent(tail) > order * 1.001 for end, tail in tails if np.isinf(end))

    def _tail_exponent(self, quantiles: Callable[..., Floats]) -> float:
        """The a of x^-a, from as far out as floats allow; infinite where it cannot be seen."""
        for chances in ((1e-60, 1e-120), (1e-8, 1e-14)):
            near, far = np.abs(quantiles(chances, **self.parameters) - self.quantile(0.5))
            if 0 < near < far < np.inf:
                return np.log(chances[0] / chances[1]) / np.log(far / near)
        return np.inf

    @cached_property
    def describes_its_draws(self) -> bool:
        """It does not for `vonmises` away from 0, whose draws wrap around while its mean and quantiles do not."""
        if not self._defines("_rvs", "rvs", "_ppf"):
            return True  # it draws by inverting its distribution function, and slowly
        with own_warning_filters(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            draws = self.draw(np.random.default_rng(0), (2, DRAWS // 2))
            return self._has_their_quantiles(np.sort(draws, axis=None)) and self._has_their_mean(draws)

    def _has_their_quantiles(self, ordered: Floats) -> bool:
        """F at the k-th smallest of N draws is beta(k, N + 1 - k)."""
        outer = np.array([1, 10, 100, 1000, DRAWS // 10, DRAWS // 4, DRAWS // 2])
        ranks = np.concatenate([outer, DRAWS + 1 - outer])
        least, most = (special.betaincinv(ranks, DRAWS + 1 - ranks, p) for p in (UNLIKELY, 1 - UNLIKELY))
        # A little to either side, since a draw may sit on an atom, or be rounded to the end of the range.
        x = ordered[ranks - 1]
        nudge = 1e-9 * np.abs(x) + 1e-300
        before, after = self.cdf(x - nudge), self.cdf(x + nudge)
        if self.is_discrete:  # some of SciPy's distribution functions rise between the atoms
            before = np.minimum(before, self.cdf(np.floor(x - nudge)))
        return not ((before > most + 1e-6) | (after < least - 1e-6)).any()

    def _has_their_mean(self, halves: Floats) -> bool:
        """Both halves must be off, so that one huge draw cannot raise the alarm."""
        if not self._defines("_stats", "_munp"):
            return True  # the mean is then an integral of the density
        errors = (halves.mean(axis=1) - self.mean) / np.sqrt(self.variance / halves.shape[1])
        return not (np.abs(errors) > 7).all()


class _FromScipy(OneColumn):
    def law(self, column: str) -> Law | None:
        """None where SciPy describes something else than it draws; the truth is then simulated from the draws."""
        return self.marginal if cast(UncheckedScipyLaw, self.marginal).describes_its_draws else None


class _AsFamily:
    """One of SciPy's random variables, under the names of its older distributions."""

    def __init__(self, variable: Any) -> None:
        self.variable = variable
        self.support = variable.support
        self.cdf = variable.cdf
        self.ppf = variable.icdf
        self.isf = variable.iccdf

    def rvs(self, size: tuple[int, ...], random_state: np.random.Generator) -> Floats:
        return self.variable.sample(size, rng=random_state)

    def stats(self, moments: str) -> float:
        return {"m": self.variable.mean, "v": self.variable.variance, "s": self.variable.skewness}[moments]()


class RandomVariable(_FromScipy):
    """One of SciPy's random variables, such as `scipy.stats.Normal(mu=1, sigma=2)`, or a mixture of them."""

    variable: Any

    @model_validator(mode="after")
    def _valid(self) -> Self:
        support = np.array(self.variable.support(), dtype=float)
        if support.shape != (2,) or np.isnan(support).any():
            raise ValueError(f"{self.variable} must have one valid number for each parameter")
        return self

    @property
    def is_user_code(self) -> bool:
        return True

    def stream_name(self) -> list[str]:
        return ["scipy", str(self.variable)]

    def distribution(self) -> Law:
        law = UncheckedScipyLaw(_AsFamily(self.variable), {})
        law.is_discrete = law.has_atoms = bool(
            hasattr(self.variable, "pmf") and self.variable.pmf(self.variable.median()) > 0
        )
        return law


def scipy_families() -> list[str]:
    """The names of SciPy's distributions of one variable."""
    kinds = (scipy.stats.rv_continuous, scipy.stats.rv_discrete)
    return [name for name, value in vars(scipy.stats).items() if isinstance(value, kinds)]


class Scipy(_FromScipy):
    """Any distribution of `scipy.stats`, by `name`, with SciPy's own parameters."""

    model_config = ConfigDict(extra="allow")
    name: Any  # or the family itself, where it is the user's own

    @classmethod
    def of(cls, frozen: Any) -> Self:
        """From a frozen distribution, such as `scipy.stats.gamma(2)`."""
        family = frozen.dist
        given = dict(zip(_parameter_names(family), frozen.args, strict=False)) | frozen.kwds
        built_in = type(getattr(scipy.stats, family.name, None)) is type(family)
        plain = {key: np.asarray(value).tolist() for key, value in given.items()}
        return cls(name=family.name if built_in else family, **plain)

    @property
    def is_user_code(self) -> bool:
        return not isinstance(self.name, str)

    @model_validator(mode="after")
    def _valid(self) -> Self:
        if not self.is_user_code and self.name not in scipy_families():
            raise unknown("scipy.stats distribution", self.name, scipy_families())
        family, given = self._family(), self.model_extra or {}
        names = _parameter_names(family)
        for key, value in given.items():
            if key not in names:
                raise unknown(f"parameter of {family.name}", key, names)
            if not isinstance(value, int | float):
                raise ValueError(f"{key}={value!r} must be a number")
        if missing := [name for name in names if name not in (*given, "loc", "scale")]:
            raise ValueError(f"{family.name} needs a value for {', '.join(missing)}")
        if np.isnan(self.marginal.support).any():
            raise ValueError(f"{given} is outside the range of scipy.stats.{family.name}'s parameters")
        return self

    def _family(self) -> Any:
        return self.name if self.is_user_code else getattr(scipy.stats, self.name)

    def stream_name(self) -> object:
        return ["scipy", self._family().name, {k: float(v) for k, v in (self.model_extra or {}).items()}]

    def distribution(self) -> Law:
        return UncheckedScipyLaw(self._family(), self.model_extra or {})


def _parameter_names(family: Any) -> list[str]:
    shapes = family.shapes.replace(",", " ").split() if family.shapes else []
    return [*shapes, "loc", "scale"] if isinstance(family, scipy.stats.rv_continuous) else [*shapes, "loc"]
