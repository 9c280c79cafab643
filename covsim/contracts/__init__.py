"""The four kinds of component, and the records that pass between them.

Everything works on a batch of E experiments, each a sample of n rows, with K terms, B resamples and L levels.
A docstring that begins with `[E, K]` or the like gives the shape of the result.
"""

from covsim.contracts.arrays import (
    EPSILON,
    ROUNDING,
    UNBOUNDED,
    Bounds,
    Column,
    Columns,
    Floats,
    Indices,
    Levels,
    Mask,
    Messages,
    Numbers,
    Real,
    Reasons,
)
from covsim.contracts.component import Component, Setting, UserFunction, require
from covsim.contracts.estimands import Estimand, Truth
from covsim.contracts.evidence import Evidence, QuantileRule
from covsim.contracts.fit import Fit, Inner
from covsim.contracts.law import Law
from covsim.contracts.method import Method
from covsim.contracts.outcomes import Incidents, Limits, Outcomes, Question, Side
from covsim.contracts.population import Population
from covsim.contracts.samples import Design, DrawnTruth, Resamples, Samples, Tile
from covsim.contracts.scheme import Scheme, Yields
from covsim.contracts.statistic import Header, Needs, Statistic, TermBounds, Traits
