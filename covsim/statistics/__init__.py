"""Statistics turn a sample into one number for each term."""

from covsim.contracts import Fit
from covsim.statistics.classification import F1, Auc
from covsim.statistics.function import Function
from covsim.statistics.league_table import LeagueTable
from covsim.statistics.linear import Logistic, Ols, PoissonRegression
from covsim.statistics.mixed import LogisticMixed
from covsim.statistics.moments import Mean, MeanOverSd, Sd, Skewness, Variance
from covsim.statistics.nonlinear import Nonlinear
from covsim.statistics.pairs import Correlation, MeanDifference, OeRatio, RatioOfMeans
from covsim.statistics.population_pk import PopulationPk
from covsim.statistics.proportion import Proportion
from covsim.statistics.quantiles import Median, Quantile, TrimmedMean
from covsim.statistics.ranked import Gini, Spearman
from covsim.statistics.smooth import Smooth
