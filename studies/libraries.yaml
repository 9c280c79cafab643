defaults:
  - population: [lognormal, poisson]
  - statistic: [mean, median]
  - method: [bca]
  - _self_
title: Where the libraries differ
aims: >-
  To set the BCa intervals of SciPy, arch and resample beside covsim's, on continuous and on tied data, and
  statsmodels' formulas beside covsim's. It needs the extra `peers`.
method:
  bca_strict: {use: bca, ties: strict, quantile_rule: linear}
  scipy: {call: "covsim.adapters:scipy"}
  arch: {call: "covsim.adapters:arch"}
  resample: {call: "covsim.adapters:resample"}
n: 15
B: 499
experiments: 1000
scenarios:
  bootstrap: {}
  formulas:
    population: lognormal
    statistic: mean
    method:
      t:
      statsmodels_t: {call: "covsim.adapters:statsmodels_mean"}
  counts:
    population: {bernoulli: {p: 0.1}}
    statistic: proportion
    method:
      wald:
      statsmodels_wald: {call: "covsim.adapters:statsmodels_proportion", method: normal}
