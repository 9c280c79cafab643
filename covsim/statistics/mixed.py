"""Logistic regression with a random intercept, and what it shares with a league table."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field
from scipy import special

from covsim import kernels
from covsim.contracts import (
    ROUNDING,
    Column,
    Columns,
    Estimand,
    Fit,
    Floats,
    Header,
    Mask,
    Needs,
    Numbers,
    Population,
    Reasons,
    Resamples,
    Samples,
    Scheme,
    Setting,
    TermBounds,
    Tile,
    Traits,
    require,
)
from covsim.contracts.estimands import MixedTerms
from covsim.contracts.terms import stem_of
from covsim.models.events import draw_events
from covsim.models.formula import ModelMatrix
from covsim.models.intercepts import InterceptModel, Observed, Solved
from covsim.populations.specimen import specimen
from covsim.resamples import RESPONSE, Clusters, NewEffects
from covsim.statistics.linear import WithFormula, WithTrials
from covsim.streams import Streams
from covsim.wording import label_text

MOST_GROUPS = 2000
NOT_BY_ROWS = "resampling rows does not cover it; use scheme=parametric"


class RandomIntercept(WithFormula):
    """One or more logistic models, each with a normal intercept for every group."""

    takes_weights: ClassVar[bool] = True
    needs_counts: ClassVar[bool] = True
    uses_groups: ClassVar[bool] = True
    has_model: ClassVar[bool] = True
    undefined_when: ClassVar[str] = "the covariates are collinear, or they or the groups separate a response"
    usual_scheme: ClassVar[str] = "parametric"
    group: str | None = None
    prediction: Literal["mode", "mean"] = "mode"
    jackknife_groups: int | None = Field(50, ge=5)
    _labels: Column = np.empty(0)

    def columns_needed(self, header: Header) -> Needs:
        return super().columns_needed(header)._replace(strata=self.group)

    def jackknife_size(self, rows: int) -> int:
        return min(rows, self.jackknife_groups or rows)

    def _group_in(self, sample: Samples) -> str | None:
        return self.group or sample.design.cluster or sample.design.group or sample.design.strata

    def _with_groups(self, population: Population, example: Samples, has_response: bool) -> Self:
        design, group = example.design, self._group_in(example)
        is_clear = self.group or design.cluster or design.strata in (None, group)
        require(is_clear, f"the groups could be {design.group!r} or {design.strata!r}; say which in {self.kind}.group")
        require(group in example.columns, f"{self.kind} needs the column of its groups in `group`")
        prepared = self.model_copy(update={"group": group})
        rows = specimen(population)
        prepared._design = ModelMatrix(self.formula, rows, has_response, example.levels)
        prepared._labels = np.unique(rows[group or ""])
        count = len(prepared._labels)
        require(2 <= count <= MOST_GROUPS, f"there must be from 2 to {MOST_GROUPS:,} groups, not {count:,}")
        return prepared

    @property
    def labels(self) -> list[str]:
        """The groups' names, in the order of their terms."""
        return [label_text(label) for label in self._labels.tolist()]

    @property
    def revision(self) -> int:
        """Format 1 gave numbers to a sample with a level without events, and to a resample without a level."""
        return int(self.design.has_levels)

    @property
    def cluster_column(self) -> str | None:
        return self.group

    def check(self, setting: Setting) -> None:
        super().check(setting)
        if (scheme := setting.scheme) and scheme.for_dependent_rows:
            by_group = scheme.has_jackknife and scheme.shared_column(setting.example) in ("", self.group)
            require(by_group, f"the rows of each {self.group} belong together: use parametric, or cluster by it")

    def group_numbers(self, samples: Samples) -> tuple[Numbers, Mask]:
        """[E, n] each row's group; and [E] whether those are the groups that the terms name."""
        column, labels = samples.columns[self.group or ""], self._labels
        if column.dtype.kind == labels.dtype.kind:
            numbers = np.minimum(np.searchsorted(labels, column), len(labels) - 1)
            are_named = (labels[numbers] == column).all(axis=1)
        else:
            numbers = np.zeros(column.shape, dtype=np.intp)
            are_named = np.zeros(len(column), dtype=bool)
        for e in np.flatnonzero(~are_named):  # such as clusters that a resample has numbered anew
            numbers[e] = np.unique(column[e], return_inverse=True)[1]
        return numbers, are_named

    @abstractmethod
    def responses(self, samples: Samples, left_side: Floats) -> tuple[Columns, Floats]:
        """Each model's [E, n] events, under the name that a resample gives new ones; and the [E, n] trials."""

    @abstractmethod
    def combined(self, fits: list[Solved], estimate: Floats | None) -> Floats:
        """[R, K] the terms, from each model's fits. `estimate` is None for the sample itself."""

    def as_replicates(self, values: Floats) -> Floats:
        """[E, K, B] the estimate plus each resample's error, with any terms that follow from others made to agree."""
        return values

    def _sizes(self, population: Population, n: int) -> list[float | None]:
        known = getattr(population, "group_sizes", None)
        return known(n).tolist() if known else [None] * len(self._labels)

    def in_family(self, *names: str) -> Mask:
        """Which terms have one of these names before any bracket."""
        return np.array([stem_of(term) in names for term in self.terms])

    def compute(self, samples: Samples) -> Floats:
        return self.bind(samples).estimate


class LogisticMixed(WithTrials, RandomIntercept):
    """Logistic regression for a `formula`, with a normal intercept for each `group`, by Laplace's approximation."""

    def prepared(self, population: Population, example: Samples) -> Self:
        return self._with_groups(population, example, has_response=True)

    @property
    def terms(self) -> tuple[str, ...]:
        return (*self.design.terms, "sd", *(f"effect[{label}]" for label in self.labels))

    @property
    def estimand(self) -> Estimand:
        if self._design is None:
            return Estimand()
        return MixedTerms(
            columns=tuple(self.design.variables),
            group=str(self.group),
            is_plain=self.is_plain,
            response=self.response,
            coefficients=self.design.terms,
        )

    @property
    def _places(self) -> Numbers:
        """For each term: negative for a coefficient, 0 for the sd, and positive for an effect."""
        return np.arange(len(self.terms)) - len(self.design.terms)

    def responses(self, samples: Samples, left_side: Floats) -> tuple[Columns, Floats]:
        return {RESPONSE: samples.columns.get(RESPONSE, left_side)}, self.trials_in(samples)

    def combined(self, fits: list[Solved], estimate: Floats | None) -> Floats:
        return np.column_stack(fits[0])

    def usual_methods(self, scheme: Scheme, sample: Samples) -> list[str]:
        if not scheme.for_dependent_rows:
            return ["predictive" if scheme.yields == "values" else "normal"]
        is_one_pool = {sample.design.group, sample.design.strata} <= {None, self._group_in(sample)}
        return ["expanded" if is_one_pool else "normal"]

    def uncovered(self, scheme: Scheme, sample: Samples) -> Reasons:
        if scheme.yields == "values":
            return {}
        if scheme.for_dependent_rows:
            return {"resampling whole groups does not cover it; use scheme=parametric": self._places == 0}
        x = self.design.matrices(sample.columns).x[0]
        (groups,) = self.group_numbers(sample)[0]
        totals = np.column_stack([np.bincount(groups, column) for column in x.T])
        within = x - totals[groups] / np.bincount(groups)[groups, None]
        # A covariate that differs between the groups has an error from their effects, which these resamples hold fixed.
        by_chance = x.var(axis=0) * (1 - len(np.unique(groups)) / len(x))
        is_between = within.var(axis=0) <= 0.75 * by_chance + ROUNDING * np.square(x).mean(axis=0)
        return {NOT_BY_ROWS: np.append(is_between, np.ones(1 + len(self._labels), dtype=bool))}

    def bounds(self, population: Population) -> TermBounds:
        return np.where(self._places == 0, 0, -np.inf), np.inf

    def traits(self, population: Population, n: int) -> Traits:
        before_effects = [None] * (len(self.design.terms) + 1)
        return {"size": [*before_effects, *self._sizes(population, n)]}

    def bind(self, samples: Samples) -> Fit:
        return OneResponseFit(self, samples)


class MixedFit(Fit):
    """For each experiment, a model of each response."""

    statistic: RandomIntercept

    @cached_property
    def _groups(self) -> tuple[Numbers, Mask]:
        return self.statistic.group_numbers(self.samples)

    @cached_property
    def models(self) -> list[dict[str, InterceptModel]]:
        """For each experiment, by the name of the response."""
        statistic, groups = self.statistic, self._groups[0]
        x, left_side, offset = statistic.design.matrices(self.samples.columns)
        responses, trials = statistic.responses(self.samples, left_side)
        count = len(statistic.labels)
        x = np.where(groups[..., None] < count, x, np.nan)  # more groups than terms leave no fit
        models = []
        for e in range(len(x)):
            observed = {
                name: Observed(x[e], offset[e], events[e], trials[e], groups[e] % count)
                for name, events in responses.items()
            }
            models.append({name: InterceptModel(one, count, statistic.prediction) for name, one in observed.items()})
        return models

    def _terms(self, e: int, fits: list[Solved], estimate: Floats | None) -> Floats:
        """[R, K]. Groups other than those that the terms name have no effects to report."""
        are_named = self._groups[1][e]
        return self.statistic.combined(fits if are_named else [fit.without_effects() for fit in fits], estimate)

    @cached_property
    def estimate(self) -> Floats:
        own = ([model.own for model in models.values()] for models in self.models)
        return np.vstack([self._terms(e, fits, None) for e, fits in enumerate(own)])

    @cached_property
    def rounding(self) -> Floats:
        return ROUNDING * np.abs(self.estimate)

    def _refitted(self, resamples: Resamples, refit: Callable[[InterceptModel, str, int], Solved]) -> Floats:
        """[E, K, B], where `refit` takes a model, its name, and its experiment's place in the tile."""
        values = []
        for place, e in enumerate(range(len(self.samples))[resamples.tile.experiments]):
            fits = [refit(model, name, place) for name, model in self.models[e].items()]
            values.append(self._terms(e, fits, self.estimate[e]).T)
        return np.array(values)

    def evaluate(self, resamples: Resamples) -> Floats:
        if isinstance(resamples, NewEffects):
            events = resamples.replaced
            refitted = self._refitted(resamples, lambda model, name, e: model.refit_to_events(events[name][e]))
            estimate = self.estimate[resamples.tile.experiments, :, None]
            return self.statistic.as_replicates(estimate + (refitted - resamples.truths))
        weights = resamples.weights()
        refit = InterceptModel.refit_to_groups if isinstance(resamples, Clusters) else InterceptModel.refit_to_rows
        values = self._refitted(resamples, lambda model, name, e: refit(model, weights[e]))
        if self.statistic.design.has_levels:  # the likelihood is then flat, and the refit stays where it began
            for place, models in enumerate(self.models[resamples.tile.experiments]):
                for model in models.values():
                    values[place, :, model.lacks_a_level(weights[place])] = np.nan
        return values

    def beyond(self, scheme: Scheme) -> Reasons:
        if not scheme.for_dependent_rows:
            return {}
        why = "resampling whole groups says nothing of one group's effect; use scheme=parametric"
        return {why: self.statistic.in_family("effect")}

    def simulated(self, streams: Streams, tile: Tile, draws_sd: bool = False) -> Resamples:
        """New effects for all groups, and new responses. With `draws_sd`, each resample has an sd of its own."""
        experiments = range(len(self.samples))[tile.experiments]
        span = tile.span
        shape = (len(self.statistic.labels) + 1, len(self.models[0]))
        normal = kernels.variates.standard(streams.words, True, shape[0] * shape[1], span.start, span.stop)
        normal = normal.reshape(len(experiments), len(span), *shape)
        effects, truths = [], []
        for e, drawn in zip(experiments, normal, strict=True):
            models = list(self.models[e].values())
            sds = [model.own.sd.repeat(len(span)) for model in models]
            if draws_sd:
                sds = [
                    model.sd_profile.quantiles(special.ndtr(z)) for model, z in zip(models, drawn[:, 0].T, strict=True)
                ]
            effects.append(self.correlated(e, drawn[:, 1:]) * np.transpose(sds)[:, None])
            true_fits = [
                Solved(model.own.coefficients.repeat(len(span), axis=0), sds[j], effects[-1][..., j])
                for j, model in enumerate(models)
            ]
            truths.append(self._terms(e, true_fits, self.estimate[e]).T)

        def responses() -> Columns:
            return self.new_responses(experiments, effects, streams.child("responses"), span)

        return NewEffects(self.samples, tile, np.array(truths), responses)

    def plausible_truths(self, replicates: Floats, truths: Floats) -> Floats:
        """[E, K, B] values whose quantiles are limits, from the resamples' `replicates` and their own `truths`."""
        raise NotImplementedError

    def correlated(self, e: int, normal: Floats) -> Floats:
        """[B, groups, models] independent standard normal values, given the correlations of the models' effects."""
        return normal

    def new_responses(self, experiments: range, effects: list[Floats], streams: Streams, span: range) -> Columns:
        """[E, B, n] for each model, from each experiment's `effects[B, groups, models]`."""
        raise NotImplementedError


class OneResponseFit(MixedFit):
    """The fit of `logistic_mixed`."""

    statistic: LogisticMixed

    def plausible_truths(self, replicates: Floats, truths: Floats) -> Floats:
        """A coefficient's replicates; the sd's profile limits; and each effect less its errors of prediction."""
        sd, count = len(self.statistic.design.terms), replicates.shape[2]
        values = replicates.copy()
        values[:, sd] = [
            models[RESPONSE].sd_profile.limits(np.arange(1, count + 1) / (count + 1)) for models in self.models
        ]
        values[:, sd + 1 :] = 2 * self.estimate[:, sd + 1 :, None] - replicates[:, sd + 1 :]
        return values

    def new_responses(self, experiments: range, effects: list[Floats], streams: Streams, span: range) -> Columns:
        def draw(rng: np.random.Generator, place: int, out: Floats) -> None:
            model = self.models[experiments[place]][RESPONSE]
            chances = special.expit(model.linear + effects[place][..., 0].take(model.observed.groups, axis=1))
            out[:] = draw_events(rng, chances, model.observed.trials)
            out[:, np.isnan(model.observed.events)] = np.nan

        return {RESPONSE: streams.fill(span, (self.samples.n,), draw)}
