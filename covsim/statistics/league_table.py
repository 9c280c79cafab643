"""A league table: a mixed model for each indicator, and the first principal component of the groups' effects."""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from pydantic import PrivateAttr
from scipy import special

from covsim import kernels
from covsim.contracts import (
    Columns,
    Estimand,
    Fit,
    Floats,
    Header,
    Needs,
    Population,
    Reasons,
    Samples,
    Scheme,
    Setting,
    TermBounds,
    Traits,
    require,
)
from covsim.contracts.estimands import LeagueTerms
from covsim.models.formula import variables
from covsim.models.intercepts import InterceptModel, Solved
from covsim.models.league import league_terms, ranks_of, term_names
from covsim.populations.specimen import specimen
from covsim.statistics.mixed import NOT_BY_ROWS, MixedFit, RandomIntercept
from covsim.streams import Streams


class LeagueTable(RandomIntercept):
    """`logistic_mixed` for each of the `indicators`, then the first principal component of the groups' effects."""

    formula: str = "~ 1"
    indicators: list[str] | None = None  # by default, every other column of zeros, ones and gaps
    _remarks: list[str] = PrivateAttr(default_factory=list)

    def columns_needed(self, header: Header) -> Needs:
        return super().columns_needed(header)._replace(gaps=self.indicators or ["*"])

    @property
    def estimand(self) -> Estimand:
        return LeagueTerms(
            columns=tuple(variables(self.formula)),
            group=str(self.group),
            is_plain=self._design is None or self.is_plain,
            indicators=tuple(self.indicators or ()),
        )

    def prepared(self, population: Population, example: Samples) -> Self:
        prepared = self._with_groups(population, example, has_response=False)
        others = [name for name in example.measured if name not in (*variables(self.formula), prepared.group)]
        rows = specimen(population)
        # Mostly zeros and ones: a stray value is then refused by `check`, and does not drop its column.
        binary = [name for name in others if np.isin(rows[name][~np.isnan(rows[name])], (0, 1)).mean() > 0.9]
        indicators = self.indicators or binary
        for name in indicators:
            require(name in others, f"there is no indicator {name!r}; the columns are {', '.join(others)}")
        require(len(indicators) >= 2, "a league table needs at least 2 indicators")
        for name in indicators:
            require(len(np.unique(rows[name][~np.isnan(rows[name])])) > 1, f"the indicator {name!r} never varies")
        if self.indicators is None:
            used = (*indicators, *prepared.design.variables, prepared.group)
            unused = [name for name in example.columns if name not in used]
            remark = f"the indicators are {', '.join(indicators)}"
            prepared._remarks = [f"{remark}; left out: {', '.join(unused)}" if unused else remark]
        return prepared.model_copy(update={"indicators": indicators})

    def check(self, setting: Setting) -> None:
        is_by_cluster = setting.scheme is not None and setting.scheme.for_dependent_rows
        require(not is_by_cluster, "each group's score is a term, so every group must stay: use parametric")
        super().check(setting)
        for name in self.indicators or []:
            y = setting.example.columns[name]
            require(np.isin(y[~np.isnan(y)], (0, 1)).all(), f"the response {name!r} must be zeros and ones")

    @property
    def remarks(self) -> list[str]:
        return self._remarks

    @property
    def terms(self) -> tuple[str, ...]:
        return term_names(self.indicators or [], self.labels)

    def responses(self, samples: Samples, left_side: Floats) -> tuple[Columns, Floats]:
        return {name: samples.columns[name] for name in self.indicators or []}, np.ones(left_side.shape)

    def combined(self, fits: list[Solved], estimate: Floats | None) -> Floats:
        effects = np.stack([fit.effects for fit in fits], axis=2)
        return league_terms(effects, None if estimate is None else estimate[: len(fits)])

    def as_replicates(self, values: Floats) -> Floats:
        groups = len(self._labels)
        values[:, -groups:] = ranks_of(values[:, -2 * groups : -groups])
        return values

    def usual_methods(self, scheme: Scheme, sample: Samples) -> list[str]:
        return ["predictive"] if scheme.yields == "values" else ["simultaneous"]

    def uncovered(self, scheme: Scheme, sample: Samples) -> Reasons:
        return {} if scheme.yields == "values" else {NOT_BY_ROWS: self.in_family("variance_share", "score")}

    @property
    def ranges(self) -> tuple[Floats, Floats]:
        """The least and the greatest value of each term."""
        groups = len(self._labels)
        counts = [len(self.indicators or []), 1, groups, groups]
        return np.repeat([-1, 0, -np.inf, 1], counts), np.repeat([1, 1, np.inf, groups], counts)

    def bounds(self, population: Population) -> TermBounds:
        return self.ranges

    def traits(self, population: Population, n: int) -> Traits:
        before_scores = [None] * (len(self.indicators or []) + 1)
        sizes = self._sizes(population, n)
        return {"size": [*before_scores, *sizes, *sizes]}

    def bind(self, samples: Samples) -> Fit:
        return LeagueFit(self, samples)


class JointLaw(NamedTuple):
    """Square roots of two [indicators, indicators] correlation matrices."""

    of_effects: Floats  # of a group's effects
    of_rows: Floats  # of the normal variables behind one row's responses, given those effects


def _root(correlations: Floats) -> Floats:
    """Of the nearby correlation matrix without negative eigenvalues, which estimates made pair by pair may have."""
    matrix = np.clip(np.nan_to_num(correlations, posinf=0, neginf=0), -1, 1)
    np.fill_diagonal(matrix, 1)
    variances, axes = np.linalg.eigh(matrix)
    root = axes * np.sqrt(np.maximum(variances, 0)) @ axes.T
    return root / np.linalg.norm(root, axis=1, keepdims=True)


def joint_law(models: list[InterceptModel]) -> JointLaw:
    """By moments. A predicted effect is about its reliability times the true effect plus its rows' noise.

    So two indicators' predicted effects covary through their true effects, and through the rows that they share.
    """
    groups, count = models[0].observed.groups, len(models[0].ends)
    events = np.column_stack([model.observed.events for model in models])
    counts = ~np.isnan(events)
    chances = np.column_stack([model.chances for model in models])
    effects = np.column_stack([model.own.effects[0] for model in models])
    sds = np.array([model.own.sd[0] for model in models])

    def by_group(values: Floats) -> Floats:
        return np.column_stack([np.bincount(groups, column, count) for column in (counts * values).T])

    # Two responses whose normal variables have the correlation rho covary by about arcsin(rho) times their densities.
    densities = counts * np.exp(-(special.ndtri(chances) ** 2) / 2) / np.sqrt(2 * np.pi)
    residuals = np.where(counts, events - chances, 0)
    sizes = np.maximum(by_group(np.ones(1)), 1)
    centred = counts * (residuals - (by_group(residuals) / sizes)[groups])
    left = densities * np.sqrt(1 - 1 / sizes)[groups]  # what centring leaves of a covariance
    angles = np.nan_to_num((centred.T @ centred) / (left.T @ left), posinf=0, neginf=0).clip(-np.pi / 2, np.pi / 2)

    information = by_group(chances * (1 - chances))
    variances = sds**2 / (1 + sds**2 * information)  # of each effect, given its rows
    reliabilities = variances * information
    pulls = densities * variances[groups]
    covariances = (effects.T @ effects - angles * (pulls.T @ pulls)) / (reliabilities.T @ reliabilities)
    # From the effects' own spread, and not the fitted sds: modes are shrunk a little more than this algebra has it.
    spreads = np.sqrt(np.square(effects).sum(axis=0) / reliabilities.sum(axis=0))
    return JointLaw(_root(covariances / np.outer(spreads, spreads)), _root(np.sin(angles)))


class LeagueFit(MixedFit):
    """New effects and responses are drawn for all indicators together."""

    statistic: LeagueTable

    def plausible_truths(self, replicates: Floats, truths: Floats) -> Floats:
        """The estimate less each resample's error; and the ranks of the scores that come of it.

        Each indicator is shrunk on its own, so the scores are shrunk too far, and their errors go with their size.
        The line of a group's true score on its estimated one, over the resamples, takes that part out.
        """
        estimate = self.estimate[..., None]
        scores = self.statistic.in_family("score")
        errors = replicates - estimate
        true, estimated = truths[:, scores], (truths + errors)[:, scores]
        count = np.isfinite(estimated).sum(axis=2, keepdims=True)
        centred = estimated - np.nansum(estimated, axis=2, keepdims=True) / count
        slope = np.nansum(centred * true, axis=2, keepdims=True) / np.nansum(centred**2, axis=2, keepdims=True)
        values = estimate - errors
        values[:, scores] = true + slope * (estimate[:, scores] - estimated)
        low, high = self.statistic.ranges
        return np.clip(self.statistic.as_replicates(values), low[:, None], high[:, None])

    @cached_property
    def laws(self) -> list[JointLaw]:
        """For each experiment, how its indicators hang together."""
        return [joint_law(list(models.values())) for models in self.models]

    def correlated(self, e: int, normal: Floats) -> Floats:
        return normal @ self.laws[e].of_effects.T

    def new_responses(self, experiments: range, effects: list[Floats], streams: Streams, span: range) -> Columns:
        names, n = list(self.models[0]), self.samples.n
        normal = kernels.variates.standard(streams.words, True, len(names) * n, span.start, span.stop)
        events = normal.reshape(len(experiments), len(span), len(names), n)
        for place, e in enumerate(experiments):
            uniform = special.ndtr(self.laws[e].of_rows @ events[place])
            for j, model in enumerate(self.models[e].values()):
                odds = np.exp(model.linear) * np.exp(effects[place][..., j]).take(model.observed.groups, axis=1)
                gaps = 0 * model.observed.events  # NaN where the indicator does not apply
                events[place, :, j] = (uniform[:, j] * (1 + odds) < odds) + gaps
        return {name: events[:, :, j] for j, name in enumerate(names)}
