"""A population pharmacokinetic model, fitted by the first-order conditional method with interaction."""

from contextlib import suppress
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from pydantic import PositiveFloat, PrivateAttr, model_validator

from covsim.contracts import (
    Estimand,
    Fit,
    Floats,
    Header,
    Needs,
    Population,
    Resamples,
    Samples,
    Setting,
    TermBounds,
    require,
)
from covsim.contracts.estimands import KineticParameters
from covsim.errors import Unsuitable, unknown
from covsim.models import dosing
from covsim.models.dose_records import LABEL_ITEMS, ROLES, TrialColumns, find_layout, read_records
from covsim.models.pk_fit import PkModel, Trial
from covsim.models.predictive_check import PredictiveCheck, against_simulations
from covsim.resamples import Clusters
from covsim.statistics.linear import FittedToRows

SIMULATIONS = 1000


class PopulationPk(FittedToRows):
    """Oral doses, with log-normal subject effects on the parameters in `random`."""

    needs_counts: ClassVar[bool] = True
    uses_groups: ClassVar[bool] = True
    usual_scheme: ClassVar[str] = "cluster"
    undefined_when: ClassVar[str] = "the data do not settle the model's parameters, or it needs a better `start`"
    usual_level: ClassVar[float] = 0.9
    model: dosing.ModelName = "one_compartment"
    lag: bool = False
    random: list[str] | None = None  # by default cl, v and ka; for transit, cl, v, ka2, mtt and f
    error: dosing.ErrorName = "combined"
    start: dict[str, PositiveFloat] = {}
    subject: str = "subject"
    time: str = "time"
    dose: str = "dose"
    concentration: str = "concentration"
    _layout: TrialColumns | None = None
    _remarks: list[str] = PrivateAttr(default_factory=list)

    @model_validator(mode="after")
    def _known_names(self) -> Self:
        for name in {*(self.random or []), *self.start} - set(self.parameters):
            raise unknown(f"parameter of {self.model}", name, self.parameters)
        if self.random == []:
            raise ValueError("`random` must name at least one parameter")
        return self

    @property
    def parameters(self) -> tuple[str, ...]:
        """The names of the structural model's."""
        return dosing.parameters_of(self.model, self.lag)

    @property
    def varying(self) -> list[str]:
        """The parameters that differ between subjects."""
        usual = dosing.SUMATRIPTAN_CV if self.model == "transit" else self.parameters[:3]
        return [name for name in self.parameters if name in (self.random or usual)]

    @property
    def errors(self) -> list[str]:
        """The parts of the residual error."""
        return ["additive", "proportional"] if self.error == "combined" else [self.error]

    @property
    def terms(self) -> tuple[str, ...]:
        return (
            *self.parameters,
            *(f"omega_{name}" for name in self.varying),
            *(f"sigma_{name}" for name in self.errors),
        )

    @property
    def layout(self) -> TrialColumns:
        """The columns that it reads."""
        return self._layout or TrialColumns(self.subject, self.time, self.dose, self.concentration, {})

    @property
    def cluster_column(self) -> str:
        return self.layout.subject

    @property
    def remarks(self) -> list[str]:
        return self._remarks

    @property
    def revision(self) -> int:
        """Format 1 fitted dose rows, and rows with MDV=1, as observations."""
        return int(bool(self.layout.items))

    def _laid_out(self, columns: list[str], cluster: str | None = None) -> Self:
        laid_out = self.model_copy()
        laid_out._layout = find_layout(columns, {role: getattr(self, role) for role in ROLES}, cluster)
        return laid_out

    @property
    def estimand(self) -> Estimand:
        return KineticParameters(columns=(self.subject, self.time, self.dose, self.concentration), terms=self.terms)

    def columns_needed(self, header: Header) -> Needs:
        columns = header([*self.layout[:4], *ROLES.values()])
        subject, time, dose, concentration, items = self._laid_out(columns).layout
        needs = Needs(column=[time, dose, concentration], cluster=subject)
        if not items:
            return needs
        return needs._replace(
            gaps=[dose, concentration, *items.values()],
            covariates=[items[item] for item in LABEL_ITEMS if item in items],
            factors=[subject] if subject != self.subject else [],  # also where `cluster` names another column
        )

    def prepared(self, population: Population, example: Samples) -> Self:
        prepared = self._laid_out(list(example.columns), example.design.cluster)
        layout, columns = prepared.layout, example.columns
        for name in layout[:4]:
            require(name in columns, f"there is no column {name!r}; the columns are {', '.join(columns)}")
            require(name == layout.subject or columns[name].dtype.kind == "f", f"{name!r} must hold numbers")
        records = read_records(example, layout)
        if layout.items:
            prepared._remarks = [
                f"observations in {layout.concentration}: {len(records.times):,}; doses in {layout.dose}: "
                f"{len(records.amounts):,}; rows that are neither: {records.left_out:,}"
            ]
        return prepared

    def check(self, setting: Setting) -> None:
        if scheme := setting.scheme:
            by_subject = scheme.has_jackknife and scheme.shared_column(setting.example) in ("", self.layout.subject)
            require(by_subject, "a subject's rows belong together, so resample subjects with the cluster scheme")

    def bounds(self, population: Population) -> TermBounds:
        return (0, np.inf)

    def compute(self, samples: Samples) -> Floats:
        return self.bind(samples).estimate

    def bind(self, samples: Samples) -> Fit:
        return PkFit(self, samples)


class PkFit(Fit):
    """Each sample as a trial, whose subjects a resample counts anew."""

    statistic: PopulationPk

    @cached_property
    def trials(self) -> list[Trial | None]:
        """None for a sample whose records the models cannot take."""
        statistic = self.statistic
        model = PkModel(statistic.parameters, statistic.varying, statistic.errors, statistic.start)
        trials: list[Trial | None] = [None] * len(self.samples)
        for e in range(len(trials)):
            with suppress(Unsuitable):
                trials[e] = Trial(model, read_records(self.samples[e : e + 1], statistic.layout))
        return trials

    @cached_property
    def estimate(self) -> Floats:
        undefined = np.full(len(self.statistic.terms), np.nan)
        return np.vstack([trial.as_terms(trial.solution[None]) if trial else undefined for trial in self.trials])

    @cached_property
    def rounding(self) -> Floats:
        return 1e-6 * self.estimate

    def evaluate(self, resamples: Resamples) -> Floats:
        assert isinstance(resamples, Clusters)
        each = zip(self.trials[resamples.tile.experiments], resamples.picks.weights(), strict=True)
        undefined = np.full((len(self.statistic.terms), resamples.shape[1]), np.nan)
        return np.array([trial.refit(copies).T if trial else undefined for trial, copies in each])

    def predictive_check(self) -> PredictiveCheck | None:
        """For the first sample; None if it has no fit."""
        trial = self.trials[0]
        if trial is None or np.isnan(trial.solution).any():
            return None
        simulated = trial.simulated(next(self.samples.streams.child("check").generators()), SIMULATIONS)
        return against_simulations(trial.times, trial.y * trial.unit, simulated, len(trial.times) / trial.count)
