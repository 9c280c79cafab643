defaults:
  - population: [normal, exponential, uniform, beta, laplace, lognormal]
  - statistic: [mean, median, sd, quantile]
  - method: [normal, basic, percentile, bc, bca, double]
  - _self_
title: Six bootstrap intervals, on the grid of the largest published comparison
population:
  beta: {a: 10, b: 2}
statistic:
  sd: {ddof: 0}
  quantile: {q: [0.05, 0.95], rule: median_unbiased}
method:
  basic: {quantile_rule: median_unbiased}
  percentile: {quantile_rule: median_unbiased}
  bc: {quantile_rule: median_unbiased, ties: strict}
  bca: {quantile_rule: median_unbiased, ties: strict}
  double: {quantile_rule: median_unbiased, ties: strict, inner: 1000}
n: [4, 8, 16, 32, 64, 128, 256]
B: 1000
level: [0.9, 0.95]
scenarios:
  one column: {}
  two columns:
    population: {bivariate_normal: {rho: 0.35355}}
    statistic: correlation
