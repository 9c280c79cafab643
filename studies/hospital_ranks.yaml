defaults:
  - population: [hospitals]
  - statistic: [league_table]
  - _self_
title: Hospital league tables
aims: >-
  To measure the coverage of the analysis in R. Grant, "Experiences and lessons learnt from bootstrapping
  random-effects predictions": a random-intercept model for each of 26 indicators, the first principal component of
  203 hospitals' predicted effects, and patients resampled within hospitals. The audit's data are not public, so the
  hospitals are simulated; their true effects stay fixed, and the truth is the league table of those effects.
  And to set beside it a parametric bootstrap from the fitted joint law of the effects.
statistic:
  league_table: {formula: ~ age + severity}
n: 10617
experiments: 300
scenarios:
  patients resampled:
    scheme: stratified
    method: [normal, percentile, bc, bca, simultaneous]
    B: 1000
  effects drawn anew:
    scheme: parametric
    method: predictive
    B: 199
