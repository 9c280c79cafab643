"""A national audit: hospitals whose true effects are fixed, and patients who are drawn anew."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt
from scipy import special

from covsim.contracts import Columns, Design, Floats, Numbers, Population, Statistic, Truth, require
from covsim.contracts.estimands import GroupEffects, LeagueTerms, MixedTerms
from covsim.models.league import league_terms

COVARIATES = ("age", "severity")


class _Truths(NamedTuple):
    shares: Floats  # of the patients, by hospital
    coefficients: Floats  # [indicators, intercept and covariates]
    effects: Floats  # [hospitals, indicators]
    applies: Floats  # the chance that a patient has each indicator


class Hospitals(Population):
    """n patients in `hospitals` of unequal size, with `age`, `severity` and binary indicators y1, y2, ..."""

    independent_rows: ClassVar[bool] = False
    hospitals: int = Field(203, ge=3, le=1000)
    indicators: int = Field(26, ge=1, le=200)
    sd: NonNegativeFloat = 0.7  # of the hospitals' effects on the log odds
    correlation: float = Field(0.4, ge=0, le=1)  # of those effects between indicators
    lacking: float = Field(0.2, ge=0, lt=0.5)  # the mean share of patients to whom an indicator does not apply
    within: float | None = Field(None, ge=0, lt=1)  # the correlation of the normal variables behind a patient's results
    structure: NonNegativeInt = 1  # picks the hospitals; unlike `seed`, it changes the truth

    @cached_property
    def truths(self) -> _Truths:
        """The hospitals, which are the same in every experiment."""
        rng = np.random.default_rng(self.structure)
        shape = (self.hospitals, self.indicators)
        shares = rng.lognormal(0, 0.5, self.hospitals)
        effects = np.sqrt(self.correlation) * rng.standard_normal((self.hospitals, 1))
        effects = self.sd * (effects + np.sqrt(1 - self.correlation) * rng.standard_normal(shape))
        coefficients = rng.normal([0.5, -0.1, -0.2], [0.9, 0.2, 0.3], (self.indicators, 3))
        applies = 1 - rng.uniform(0, 2 * self.lacking, self.indicators)
        return _Truths(shares / shares.sum(), coefficients, effects - effects.mean(axis=0), applies)

    @property
    def design(self) -> Design:
        return Design(strata="hospital")

    def group_sizes(self, n: int) -> Numbers:
        """One patient each, and the rest by the hospitals' shares."""
        require(n >= self.hospitals, "there must be at least one patient for each hospital")
        return 1 + np.diff(np.rint((n - self.hospitals) * np.cumsum(self.truths.shares)), prepend=0).astype(np.intp)

    def draw(self, rng: np.random.Generator, experiments: int, n: int) -> Columns:
        truths = self.truths
        hospital = np.repeat(np.arange(self.hospitals), self.group_sizes(n))
        x = rng.standard_normal((len(COVARIATES), experiments, n))
        columns = {
            "hospital": np.broadcast_to(hospital + 1.0, (experiments, n)),
            **dict(zip(COVARIATES, x, strict=True)),
        }
        shared = rng.standard_normal((experiments, n)) if self.within else 0
        for j, (intercept, *slopes) in enumerate(truths.coefficients):
            chance = special.expit(intercept + np.tensordot(slopes, x, 1) + truths.effects[hospital, j])
            met, applies = rng.random((2, experiments, n))
            if self.within:
                met = special.ndtr(np.sqrt(self.within) * shared + np.sqrt(1 - self.within) * special.ndtri(met))
            columns[f"y{j + 1}"] = np.where(applies < truths.applies[j], met < chance, np.nan)
        return columns

    def known(self, statistic: Statistic) -> Truth | None:
        estimand = statistic.estimand
        if isinstance(estimand, LeagueTerms):
            effects = self._effects_on(estimand.indicators, estimand, set(estimand.columns))
            require(self.sd > 0, "with no differences between hospitals there is no true league table")
            return Truth(league_terms(effects[None])[0])
        if isinstance(estimand, MixedTerms):
            (effects,) = self._effects_on([estimand.response], estimand, {*estimand.columns} - {estimand.response}).T
            coefficients = self.truths.coefficients[self._indicator_names.index(estimand.response)]
            values = dict(zip(("Intercept", *COVARIATES), coefficients, strict=True))
            require(set(estimand.coefficients) == set(values), "the truth is known for the covariates age + severity")
            return Truth(np.array([*(values[term] for term in estimand.coefficients), effects.std(), *effects]))
        return None

    @property
    def _indicator_names(self) -> list[str]:
        return [f"y{j + 1}" for j in range(self.indicators)]

    def _effects_on(self, indicators: Sequence[str], estimand: GroupEffects, covariates: set[str]) -> Floats:
        """[hospitals, indicators], provided that the estimand's models are this population's."""
        names = self._indicator_names
        is_by_hospital = estimand.group == "hospital" and set(indicators) <= set(names)
        require(is_by_hospital, "the truth is known for the indicators by hospital")
        require(estimand.is_plain and covariates <= set(COVARIATES), "the truth is known for the covariates alone")
        return self.truths.effects[:, [names.index(name) for name in indicators]]
