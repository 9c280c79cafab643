defaults:
  - population: [expenditure]
  - statistic: [mean, median, mean_over_sd]
  - method: [t, oracle, normal, percentile, bca]
  - _self_
title: Skewed medical costs
aims: >-
  To repeat a lecture's comparison of intervals for the mean and median of skewed costs, and to add what it
  left open: widths, negative limits, the oracle interval and the ratio of mean to sd. Samples of 200 are drawn
  without replacement from 13,000 employees. The lecture's data are not public, so the population is a
  generalised gamma with the same mean, sd and median.
n: 200
B: [1000, 10000]
reference:
  source: >-
    J. McGready, "No CLT, No Problem? Enter the Bootstrap!" (Johns Hopkins lecture). It does not state its
    number of experiments; the errors shown assume 1,000.
  experiments: 1000
  figures:
    - {statistic: mean, method: t, value: 0.934}
    - {statistic: mean, method: normal, B: 1000, value: 0.932}
    - {statistic: mean, method: percentile, B: 1000, value: 0.924}
    - {statistic: mean, method: bca, B: 1000, value: 0.923}
    - {statistic: mean, method: normal, B: 10000, value: 0.925}
    - {statistic: mean, method: percentile, B: 10000, value: 0.916}
    - {statistic: mean, method: bca, B: 10000, value: 0.934}
    - {statistic: median, method: normal, B: 1000, value: 0.941}
    - {statistic: median, method: percentile, B: 1000, value: 0.939}
    - {statistic: median, method: bca, B: 1000, value: 0.940}
    - {statistic: median, method: normal, B: 10000, value: 0.944}
    - {statistic: median, method: percentile, B: 10000, value: 0.950}
    - {statistic: median, method: bca, B: 10000, value: 0.952}
