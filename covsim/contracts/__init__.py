"""The four kinds of component, and the records that pass between them.

Everything works on a batch of E experiments, each a sample of n rows, with K terms, B resamples and L levels.
"""

from covsim.contracts.components import Component, Method, Population, Scheme, Setting, Statistic, require
from covsim.contracts.fit import Fit
from covsim.contracts.records import (
    EPSILON,
    ROUNDING,
    UNBOUNDED,
    Bounds,
    Columns,
    Design,
    Floats,
    Header,
    Incidents,
    Indices,
    Limits,
    Reasons,
    Resamples,
    Samples,
    Tile,
    Truth,
)
