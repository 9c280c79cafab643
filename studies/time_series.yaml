defaults:
  - population: [ar1]
  - statistic: [mean]
  - scheme: [case, circular_block, stationary]
  - method: [oracle, percentile]
  - _self_
title: A time series needs a block bootstrap
aims: >-
  To show how resampling single rows fails when neighbours are correlated, and how far blocks of the default
  length, the cube root of n, mend it.
population:
  ar1: {phi: [0, 0.3, 0.6]}
n: [50, 200, 800]
B: 999
