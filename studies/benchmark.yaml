defaults:
  - population: [normal, exponential, uniform, beta, laplace, lognormal]
  - statistic: [mean, median, sd, quantile]
  - method: [normal, basic, percentile, bc, bca, double]
  - _self_
title: Six bootstrap intervals, on the grid of the largest published comparison
aims: >-
  To reproduce the coverage that Zrimšek and Štrumbelj measured with their own code, under their conventions:
  median-unbiased quantiles, strict ties, divisor n for the sd, and 1,000 resamples at both levels.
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
reference:
  source: >-
    Zrimšek and Štrumbelj, "Quantifying uncertainty: all we need is the bootstrap?" (arXiv 2403.20182); figures
    from their repository zrimseku/bootstrap-simulation (MIT licence).
  experiments: 10000
  figures:
    - {population: normal, statistic: mean, n: 8, level: 0.95, method: normal, value: 0.8907}
    - {population: normal, statistic: mean, n: 8, level: 0.95, method: basic, value: 0.8885}
    - {population: normal, statistic: mean, n: 8, level: 0.95, method: percentile, value: 0.8888}
    - {population: normal, statistic: mean, n: 8, level: 0.95, method: bc, value: 0.8887}
    - {population: normal, statistic: mean, n: 8, level: 0.95, method: bca, value: 0.8871}
    - {population: normal, statistic: mean, n: 8, level: 0.95, method: double, value: 0.9409}
    - {population: lognormal, statistic: mean, n: 32, level: 0.95, method: normal, value: 0.8712}
    - {population: lognormal, statistic: mean, n: 32, level: 0.95, method: basic, value: 0.8552}
    - {population: lognormal, statistic: mean, n: 32, level: 0.95, method: percentile, value: 0.8783}
    - {population: lognormal, statistic: mean, n: 32, level: 0.95, method: bc, value: 0.8859}
    - {population: lognormal, statistic: mean, n: 32, level: 0.95, method: bca, value: 0.8915}
    - {population: lognormal, statistic: mean, n: 32, level: 0.95, method: double, value: 0.9186}
    - {population: exponential, statistic: sd, n: 64, level: 0.95, method: normal, value: 0.8361}
    - {population: exponential, statistic: sd, n: 64, level: 0.95, method: basic, value: 0.8443}
    - {population: exponential, statistic: sd, n: 64, level: 0.95, method: percentile, value: 0.8207}
    - {population: exponential, statistic: sd, n: 64, level: 0.95, method: bc, value: 0.8412}
    - {population: exponential, statistic: sd, n: 64, level: 0.95, method: bca, value: 0.8643}
    - {population: exponential, statistic: sd, n: 64, level: 0.95, method: double, value: 0.8976}
    - {population: laplace, statistic: median, n: 16, level: 0.95, method: normal, value: 0.9526}
    - {population: laplace, statistic: median, n: 16, level: 0.95, method: basic, value: 0.8897}
    - {population: laplace, statistic: median, n: 16, level: 0.95, method: percentile, value: 0.9409}
    - {population: laplace, statistic: median, n: 16, level: 0.95, method: bc, value: 0.9349}
    - {population: laplace, statistic: median, n: 16, level: 0.95, method: bca, value: 0.9349}
    - {population: laplace, statistic: median, n: 16, level: 0.95, method: double, value: 0.953}
    - {population: beta, statistic: quantile(q=0.05), n: 128, level: 0.95, method: normal, value: 0.9274}
    - {population: beta, statistic: quantile(q=0.05), n: 128, level: 0.95, method: basic, value: 0.8312}
    - {population: beta, statistic: quantile(q=0.05), n: 128, level: 0.95, method: percentile, value: 0.9388}
    - {population: beta, statistic: quantile(q=0.05), n: 128, level: 0.95, method: bc, value: 0.9318}
    - {population: beta, statistic: quantile(q=0.05), n: 128, level: 0.95, method: bca, value: 0.9235}
    - {population: beta, statistic: quantile(q=0.05), n: 128, level: 0.95, method: double, value: 0.9416}
    - {population: uniform, statistic: quantile(q=0.95), n: 256, level: 0.95, method: normal, value: 0.9326}
    - {population: uniform, statistic: quantile(q=0.95), n: 256, level: 0.95, method: basic, value: 0.8235}
    - {population: uniform, statistic: quantile(q=0.95), n: 256, level: 0.95, method: percentile, value: 0.939}
    - {population: uniform, statistic: quantile(q=0.95), n: 256, level: 0.95, method: bc, value: 0.9357}
    - {population: uniform, statistic: quantile(q=0.95), n: 256, level: 0.95, method: bca, value: 0.9445}
    - {population: uniform, statistic: quantile(q=0.95), n: 256, level: 0.95, method: double, value: 0.9504}
    - {population: bivariate_normal, statistic: correlation, n: 32, level: 0.95, method: normal, value: 0.9106}
    - {population: bivariate_normal, statistic: correlation, n: 32, level: 0.95, method: basic, value: 0.8756}
    - {population: bivariate_normal, statistic: correlation, n: 32, level: 0.95, method: percentile, value: 0.9263}
    - {population: bivariate_normal, statistic: correlation, n: 32, level: 0.95, method: bc, value: 0.9339}
    - {population: bivariate_normal, statistic: correlation, n: 32, level: 0.95, method: bca, value: 0.9317}
    - {population: bivariate_normal, statistic: correlation, n: 32, level: 0.95, method: double, value: 0.9533}
