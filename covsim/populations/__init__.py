"""Populations draw samples and know the truth."""

from covsim.populations.classifier import Classifier
from covsim.populations.distributions import (
    Bernoulli,
    Beta,
    Contaminated,
    Exponential,
    Gamma,
    Laplace,
    Lognormal,
    Normal,
    Poisson,
    StudentT,
    Uniform,
    ZeroInflated,
)
from covsim.populations.finite import Expenditure
from covsim.populations.from_scipy import RandomVariable, Scipy
from covsim.populations.function import Function
from covsim.populations.hospitals import Hospitals
from covsim.populations.mixed import MixedModel
from covsim.populations.mortality import Mortality
from covsim.populations.regression import CurveModel, LinearModel, LogisticModel, PoissonModel
from covsim.populations.structured import Ar1, BivariateNormal, Clustered, TwoGroups
from covsim.populations.tables import Data, File
from covsim.populations.trial import PkTrial
