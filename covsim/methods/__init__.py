"""Methods turn an estimate and its replicates, or the sample alone, into limits, a p-value or an estimate."""

from covsim.methods.abc import Abc
from covsim.methods.bca import Bc, Bca
from covsim.methods.classical import ChiSquare, Estimate, FisherZ, LogZ, Oracle, OrderStatistic, T, Z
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
from covsim.methods.tests import BootstrapT, Permutation, TTest
from covsim.methods.wild_cluster import WildCluster
