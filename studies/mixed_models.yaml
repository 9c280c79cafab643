title: Intervals for a mixed model
aims: >-
  To choose the scheme and method that covsim's `interval` uses by default for `logistic_mixed`. Every experiment draws
  new group effects, and the limits for each effect are scored against the effect that was drawn.
statistic:
  logistic_mixed: {formula: y ~ x + treated}
scheme: [parametric, cluster, stratified]
method: [predictive, normal, basic, percentile, expanded, bca]
B: 199
experiments: 1000
scenarios:
  50 groups of 5:
    population:
      mixed_model: {groups: 50, sd: [0.25, 0.5, 1, 2]}
    n: 250
  30 groups of 30:
    population:
      mixed_model: {groups: 30, sd: [0.25, 0.5, 1, 2]}
    n: 900
