"""Logistic regression with a random intercept, alone and as the ground of a league table."""

from abc import abstractmethod
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PrivateAttr

from covsim import kernels
from covsim.contracts import ROUNDING, Floats, Population, Resamples, Samples, Setting, require
from covsim.contracts.fit import Fit
from covsim.league import league_terms, term_names
from covsim.populations.finite import label_text
from covsim.statistics.models.formula import Design, orthogonalised, specimen, variables
from covsim.statistics.models.linear import WithFormula
from covsim.statistics.models.newton import curvature_by_differences, minimise

NODES = 31  # of the quadrature for posterior means
MOST_GROUPS = 2000
WIDEST_SD = 15.0  # past this the groups are separated, and the likelihood has no maximum


class _RandomIntercept(WithFormula):
    takes_weights: ClassVar[bool] = True
    needs_counts: ClassVar[bool] = True
    uses_groups: ClassVar[bool] = True
    undefined_when: ClassVar[str] = "the covariates are collinear, or they or the groups separate a response"
    usual_scheme: ClassVar[str] = "stratified"
    group: str | None = None
    prediction: Literal["mode", "mean"] = "mode"
    jackknife_groups: int | None = Field(50, ge=5)
    _labels: Any = None

    def columns_needed(self) -> dict[str, Any]:
        return super().columns_needed() | ({"strata": self.group} if self.group else {})

    def _with_groups(self, population: Population, example: Samples, has_response: bool) -> Self:
        group = self.group or example.design.strata or example.design.group or example.design.cluster
        require(group in example.columns, f"{self.kind} needs the column of its groups in `group`")
        prepared, rows = self.model_copy(update={"group": group}), specimen(population)
        prepared._design, prepared._labels = Design(self.formula, rows, has_response), np.unique(rows[group or ""])
        count = len(prepared._labels)
        require(2 <= count <= MOST_GROUPS, f"there must be from 2 to {MOST_GROUPS:,} groups, not {count:,}")
        return prepared

    @property
    def labels(self) -> list[str]:
        return [label_text(label) for label in self._labels.tolist()]

    def check(self, setting: Setting) -> None:
        scheme = setting.scheme
        keeps_groups = scheme is None or (scheme.yields != "values" and not scheme.for_dependent_rows)
        require(keeps_groups, "each group's effect is a term, so the groups must stay as they are: use stratified")
        for name, y in self.responses(setting.example)[1].items():
            require(np.isin(y[~np.isnan(y)], (0, 1)).all(), f"the response {name!r} must be zeros and ones")

    @abstractmethod
    def responses(self, samples: Samples) -> tuple[Floats, dict[str, Floats]]:
        """The [E, n, P] design, and each model's [E, n] response."""

    @abstractmethod
    def combined(self, fits: list[tuple[Floats, Floats]], estimate: Floats | None) -> Floats:
        """[R, K] from each model's parameters and effects. `estimate` is None for the sample itself."""

    def _sizes(self, population: Population, n: int) -> list[Any]:
        known = getattr(population, "group_sizes", None)
        return known(n).tolist() if known else [None] * len(self._labels)

    def compute(self, samples: Samples) -> Floats:
        return self.bind(samples).estimate

    def bind(self, samples: Samples) -> Fit:
        return MixedFit(self, samples)


class LogisticMixed(_RandomIntercept):
    """Logistic regression for a `formula`, with a normal intercept for each `group`, by Laplace's approximation."""

    def prepared(self, population: Population, example: Samples) -> Self:
        return self._with_groups(population, example, has_response=True)

    @property
    def terms(self) -> tuple[str, ...]:
        return (*self.design.terms, "sd", *(f"effect[{label}]" for label in self.labels))

    def responses(self, samples: Samples) -> tuple[Floats, dict[str, Floats]]:
        x, y = self.design.matrices(samples.columns)
        return x, {self.response: y}

    def combined(self, fits: list[tuple[Floats, Floats]], estimate: Floats | None) -> Floats:
        return np.hstack(fits[0])

    def bounds(self, population: Population) -> tuple[Any, Any]:
        return np.where(np.arange(len(self.terms)) == len(self.design.terms), 0, -np.inf), np.inf

    def traits(self, population: Population, n: int) -> dict[str, list[Any]]:
        return {"size": [None] * (len(self.design.terms) + 1) + self._sizes(population, n)}


class LeagueTable(_RandomIntercept):
    """`logistic_mixed` for each of the `indicators`, then the first principal component of the groups' effects."""

    formula: str = "~ 1"
    indicators: list[str] | None = None  # by default, every other column of zeros, ones and gaps
    _remarks: list[str] = PrivateAttr(default_factory=list)

    def columns_needed(self) -> dict[str, Any]:
        return super().columns_needed() | {"gaps": self.indicators or ["*"]}

    def prepared(self, population: Population, example: Samples) -> Self:
        prepared = self._with_groups(population, example, has_response=False)
        others = [name for name in example.measured if name not in (*variables(self.formula), prepared.group)]
        rows = specimen(population)
        # Mostly zeros and ones: a stray value is then refused by `check`, and does not drop its column.
        binary = [name for name in others if np.isin(rows[name][~np.isnan(rows[name])], (0, 1)).mean() > 0.9]
        indicators = self.indicators or binary
        for name in indicators:
            require(name in others, f"there is no indicator {name!r}; the population has {', '.join(others)}")
        require(len(indicators) >= 2, "a league table needs at least 2 indicators")
        for name in indicators:
            require(len(np.unique(rows[name][~np.isnan(rows[name])])) > 1, f"the indicator {name!r} never varies")
        unused = [
            name for name in example.columns if name not in (*indicators, *prepared.design.variables, prepared.group)
        ]
        if self.indicators is None:
            prepared._remarks = [
                f"the indicators are {', '.join(indicators)}" + f"; left out: {', '.join(unused)}" * bool(unused)
            ]
        return prepared.model_copy(update={"indicators": indicators})

    @property
    def remarks(self) -> list[str]:
        return self._remarks

    @property
    def terms(self) -> tuple[str, ...]:
        return term_names(self.indicators or [], self.labels)

    def responses(self, samples: Samples) -> tuple[Floats, dict[str, Floats]]:
        return self.design.matrices(samples.columns)[0], {name: samples.columns[name] for name in self.indicators or []}

    def combined(self, fits: list[tuple[Floats, Floats]], estimate: Floats | None) -> Floats:
        effects = np.stack([effects for _, effects in fits], axis=2)
        return league_terms(effects, None if estimate is None else estimate[: len(fits)])

    def bounds(self, population: Population) -> tuple[Any, Any]:
        groups = len(self._labels)
        counts = [len(self.indicators or []), 1, groups, groups]
        return np.repeat([-1, 0, -np.inf, 1], counts), np.repeat([1, 1, np.inf, groups], counts)

    def traits(self, population: Population, n: int) -> dict[str, list[Any]]:
        return {"size": [None] * (len(self.indicators or []) + 1) + 2 * self._sizes(population, n)}


class Model:
    """One response of one sample, on the rows that have it."""

    def __init__(self, x: Floats, y: Floats, groups: NDArray[np.intp], count: int, prediction: str) -> None:
        rows = np.flatnonzero(~np.isnan(y))
        self.order = rows[np.argsort(groups[rows], kind="stable")]
        self.ends, size = np.cumsum(np.bincount(groups[rows], minlength=count)), x.shape[1]
        usable = len(rows) > size and np.isin(y[rows], (0, 1)).all()
        z, back = (
            orthogonalised(x[None, self.order]) if usable else (x[None, self.order], np.full((1, size, size), np.nan))
        )
        self.design, self.back, self.y = np.ascontiguousarray(z[0].T), back[0], y[self.order]
        self.quadrature = np.polynomial.hermite_e.hermegauss(NODES if prediction == "mean" else 1)
        self.start, self.modes = np.append(0 * self.back[0], 0.5), np.zeros(count)
        (solution,), (self.modes,), self.own = self._fit(np.ones((1, len(y))))
        # Not from sd = 0, where the gradient vanishes even if the resample has left that boundary.
        self.start = np.append(solution[:-1], np.copysign(np.maximum(np.abs(solution[-1]), 0.15), solution[-1]))

    def refit(self, weights: Floats) -> tuple[Floats, Floats]:
        return self._fit(weights)[2]

    def _fit(self, weights: Floats) -> tuple[Floats, Floats, tuple[Floats, Floats]]:
        data = kernels.likelihoods.drawn_rows(self.design, self.y, self.ends, self.order, weights)
        modes, start = np.tile(self.modes, (len(weights), 1)), np.tile(self.start, (len(weights), 1))

        def objective(at: Floats, which: NDArray[np.intp]) -> tuple[Floats, Floats, Floats]:
            return kernels.likelihoods.random_intercept(*data, modes, which, at)

        def exactly(at: Floats, which: NDArray[np.intp]) -> tuple[Floats, Floats, Floats]:
            return *objective(at, which)[:2], curvature_by_differences(objective, at, which, 1e-6)

        limits: Any = {"settled": 1e-2, "longest": 1.0, "noise": 1e-9}
        found = minimise(objective, start, 1e-6, 15, reached=start, **limits)
        # With few rows in each group, or a flat likelihood, the quick curvature is too rough to arrive.
        if (slow := np.isnan(found[:, 0])).any():
            found[slow] = minimise(exactly, np.where(slow[:, None], start, np.nan), 1e-8, 50, **limits)[slow]
        found[~(np.abs(found[:, -1]) < WIDEST_SD)] = np.nan
        found[np.abs(found[:, -1]) < 1e-4, -1] = 0  # the boundary is only ever approached
        effects = kernels.likelihoods.predicted_effects(*data, modes, np.nan_to_num(found), *self.quadrature)
        effects[np.isnan(found[:, 0])] = np.nan
        return found, modes, (np.column_stack([found[:, :-1] @ self.back.T, np.abs(found[:, -1])]), effects + 0.0)


class MixedFit(Fit):
    statistic: _RandomIntercept

    @cached_property
    def models(self) -> list[list[Model]]:
        statistic, labels = self.statistic, self.statistic._labels
        (x, responses), column = statistic.responses(self.samples), self.samples.columns[statistic.group or ""]
        groups = np.minimum(np.searchsorted(labels, column), len(labels) - 1)
        x = np.where((labels[groups] == column)[..., None], x, np.nan)  # a group that is no term leaves no fit
        return [
            [Model(x[e], y[e], groups[e], len(labels), statistic.prediction) for y in responses.values()]
            for e in range(len(x))
        ]

    @cached_property
    def estimate(self) -> Floats:
        return np.vstack([self.statistic.combined([model.own for model in models], None) for models in self.models])

    @cached_property
    def rounding(self) -> Floats:
        return ROUNDING * np.abs(self.estimate)

    def evaluate(self, resamples: Resamples) -> Floats:
        rows, weights = resamples.tile.experiments, np.ascontiguousarray(resamples.weights())
        each = zip(self.models[rows], weights, self.estimate[rows], strict=True)
        return np.array([self.statistic.combined([m.refit(w) for m in models], t).T for models, w, t in each])
