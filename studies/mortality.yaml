defaults:
  - population: [mortality]
  - statistic: [oe_ratio]
  - scheme: [case, stratified]
  - method: [oe_normal, oe_log, poisson_exact, percentile, bca]
  - _self_
title: Observed over expected deaths
aims: >-
  To measure the coverage of intervals for a hospital's ratio of observed to expected deaths, from 30 patients,
  where a sample often has no death at all, up to the 913 of Grunkemeier and Wu (Ann Thorac Surg 2004;77:1142).
  The mix of risks is constructed to match that paper's totals; it is not the paper's table.
population:
  mortality: {ratio: [0.5, 1, 1.5]}
n: [30, 60, 120, 300, 913]
B: 1000
