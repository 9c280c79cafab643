"""Methods turn an estimate and its replicates, or the sample alone, into limits."""

from covsim.methods.abc import Abc
from covsim.methods.bca import Bc, Bca
from covsim.methods.classical import ChiSquare, FisherZ, LogZ, Oracle, OrderStatistic, T, Z
from covsim.methods.counts import (
    AgrestiCoull,
    ClopperPearson,
    Jeffreys,
    OeLog,
    OeNormal,
    PoissonExact,
    Wald,
    Wilson,
)
from covsim.methods.function import Function
from covsim.methods.nested import Double, Studentized
from covsim.methods.percentile import Basic, Expanded, Normal, Percentile
from covsim.methods.predictive import Predictive
from covsim.methods.simultaneous import Simultaneous
