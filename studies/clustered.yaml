defaults:
  - population: [clustered]
  - statistic: [mean]
  - scheme: [case, cluster]
  - method: [t, percentile, expanded, bca]
  - _self_
title: Clustered rows need a cluster bootstrap
aims: >-
  To show how resampling single rows fails when they come in clusters of five, and how far resampling whole
  clusters mends it, from 10 clusters to 160.
population:
  clustered: {size: 5, icc: [0, 0.1, 0.5]}
n: [50, 100, 200, 800]
B: 999
