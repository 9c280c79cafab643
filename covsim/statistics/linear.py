"""Least squares, logistic and Poisson regression."""

from typing import ClassVar, Self

import numpy as np
from pydantic import field_validator

from covsim.contracts import (
    Estimand,
    Fit,
    Floats,
    Header,
    Mask,
    Needs,
    Population,
    Samples,
    Setting,
    Statistic,
    Truth,
    require,
)
from covsim.contracts.estimands import Coefficients, Link
from covsim.models.events import are_events
from covsim.models.formula import ModelMatrix, factors_of, variables
from covsim.populations.finite import Finite
from covsim.populations.specimen import specimen
from covsim.resamples import RESPONSE
from covsim.statistics.linear_fits import GlmFit, OlsFit
from covsim.statistics.regression import Regression

UNSEEN = "a level or range is new to the formula"


class FittedToRows(Statistic):
    """A model's truth is its population's own parameters, or its fit to all rows of a table."""

    def truth(self, population: Population) -> Truth | None:
        if not isinstance(population, Finite):
            return population.known(self)
        with np.errstate(all="ignore"):
            values = self.compute(population.rows)[0]
        require(
            np.isfinite(values).all(),
            "the model has no fit to all rows: it is singular, separated or does not converge",
        )
        return Truth(values)


class WithFormula(FittedToRows):
    """A model whose design comes from a `formula`."""

    formula: str = "y ~ x"
    _design: ModelMatrix | None = None

    @field_validator("formula")
    @classmethod
    def _parses(cls, formula: str) -> str:
        variables(formula)
        return formula

    def columns_needed(self, header: Header) -> Needs:
        return Needs(covariates=variables(self.formula), factors=factors_of(self.formula))

    def prepared(self, population: Population, example: Samples) -> Self:
        prepared = self.model_copy()
        prepared._design = ModelMatrix(self.formula, specimen(population), levels=example.levels)
        return prepared

    def check(self, setting: Setting) -> None:
        super().check(setting)
        if self.design.offsets:
            offset = self.design.matrices(setting.example.columns).offset
            rows = setting.example.named_rows(np.isinf(offset[0]))
            require(not rows, f"the offset is infinite in {rows}, as the logarithm of 0 is; leave such rows out")

    @property
    def design(self) -> ModelMatrix:
        """The formula, as it was set up for the population."""
        assert self._design, "the statistic must be prepared"
        return self._design

    @property
    def is_plain(self) -> bool:
        """Whether it has neither offset nor trials, which no built-in population's parameters allow for."""
        return not self.design.offsets

    @property
    def terms(self) -> tuple[str, ...]:
        return self.design.terms

    @property
    def response(self) -> str:
        """The formula's left side."""
        return str(self.design.response)


class _Linear(WithFormula, Regression):
    link: ClassVar[Link]

    @property
    def estimand(self) -> Estimand:
        if self._design is None:
            return Estimand()
        return Coefficients(
            columns=tuple(self.design.variables),
            formula=self.formula,
            link=self.link,
            response=self.response,
            terms=self.terms,
            is_plain=self.is_plain,
        )

    @property
    def revision(self) -> int:
        """Format 1 left out the whole of a fit if one level was absent, or had no events."""
        return int(self.design.has_levels)


class Ols(_Linear):
    """Least squares for a `formula`."""

    link: ClassVar[Link] = "identity"
    undefined_when: ClassVar[str] = f"the covariates are collinear, a value is not finite, or {UNSEEN}"

    def bind(self, samples: Samples) -> Fit:
        return OlsFit(self, samples, self.design)


class WithTrials(WithFormula):
    """A model for events: zeros and ones, or counts out of the column `trials`."""

    trials: str | None = None

    def columns_needed(self, header: Header) -> Needs:
        needs = super().columns_needed(header)
        return needs._replace(covariates=[*needs.covariates, self.trials]) if self.trials else needs

    @property
    def is_plain(self) -> bool:
        return super().is_plain and self.trials is None

    def trials_in(self, samples: Samples) -> Floats:
        """[E, n] each row's trials."""
        return samples.columns[self.trials] if self.trials else np.ones((len(samples), samples.n))

    def possible(self, events: Floats, trials: Floats) -> Mask:
        """Whether the model can have produced each response."""
        return are_events(events, trials)

    @property
    def _responses(self) -> str:
        if self.trials:
            return f"whole numbers from 0 to those in {self.trials!r}"
        return "zeros and ones; for counts, name the column of their trials in `trials`"

    def check(self, setting: Setting) -> None:
        example = setting.example
        if self.trials:
            is_numeric = self.trials in example.columns and example.columns[self.trials].dtype.kind == "f"
            require(is_numeric, f"there is no column of numbers {self.trials!r} for the trials")
        events = self.design.matrices(example.columns).y[0]
        trials = self.trials_in(example)[0]
        rows = example.named_rows(~(self.possible(events, trials) | np.isnan(events + trials)))
        require(not rows, f"the response must be {self._responses} (see {rows})")
        super().check(setting)


class _Glm(WithTrials, _Linear):
    best_methods: ClassVar[tuple[str, ...]] = ("percentile",)
    undefined_when: ClassVar[str] = f"the covariates are collinear or separate the responses, or {UNSEEN}"
    has_residuals: ClassVar[bool] = False
    needs_counts: ClassVar[bool] = True

    def bind(self, samples: Samples) -> Fit:
        fit = GlmFit(self, samples, self.design, self.trials_in(samples), self.link == "logit")
        if RESPONSE not in samples.columns:
            fit.back[~self.possible(fit.y, fit.trials).all(axis=1)] = np.nan
        return fit


class Logistic(_Glm):
    """Logistic regression for a `formula`."""

    link: ClassVar[Link] = "logit"

    def observations(self, samples: Samples) -> Floats:
        return self.trials_in(samples).sum(axis=1, keepdims=True) if self.trials else super().observations(samples)


class PoissonRegression(_Glm):
    """Poisson regression, with a log link, for a `formula`."""

    link: ClassVar[Link] = "log"

    def possible(self, events: Floats, trials: Floats) -> Mask:
        """Any count, from any positive exposure."""
        most = np.select([trials > 0, trials == 0], [np.inf, 0], -1)
        return are_events(events, most)

    @property
    def _responses(self) -> str:
        return f"counts, with a positive exposure in {self.trials!r}" if self.trials else "counts"
