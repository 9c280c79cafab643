"""Schemes say how a sample is resampled."""

from covsim.schemes.blocks import CircularBlock, Stationary
from covsim.schemes.fitted import Parametric, Smoothed
from covsim.schemes.residuals import Residual, Wild
from covsim.schemes.rows import Bayesian, Case, Cluster, MOutOfN, Stratified
