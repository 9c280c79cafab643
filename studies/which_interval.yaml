title: Which interval should one report?
aims: >-
  To choose, for each statistic, the one of its usual intervals that `covsim interval` recommends when it has no
  calibration to go by. The populations run from normal to strongly skewed, since a user's may be any of them.
population:
  normal: {mean: 5}
  exponential:
  lognormal:
  poisson: {mean: 3}
n: [12, 30, 100]
B: 999
experiments: 2000
scenarios:
  with an se:
    statistic: [mean, sd, variance, mean_over_sd, skewness]
    method: &with_an_se [t, normal, basic, percentile, expanded, bc, bca, studentized]
  without one:
    statistic:
      median:
      quantile: {q: 0.75}
      trimmed_mean:
      gini:
    method: [order_statistic, normal, basic, percentile, expanded, bc, bca]
  two groups:
    population:
      normal_groups: {use: two_groups, share: 0.4}
      skewed_groups: {use: two_groups, first: lognormal, second: exponential, share: 0.4}
      shifted_groups: {use: two_groups, first: gamma, second: exponential, share: 0.6}
    statistic: mean_difference
    method: *with_an_se
    n: [20, 60, 200]
  pairs:
    population:
      bivariate_normal: {mean_x: 5, mean_y: 5}
      linear_model: {intercept: 5, errors: [skewed, heteroscedastic]}
    statistic: correlation
    method: [fisher_z, t, normal, basic, percentile, expanded, bc, bca, studentized]
  ranks:
    population:
      bivariate_normal: {rho: [0.3, 0.8]}
    statistic: spearman
    method: [normal, basic, percentile, expanded, bc, bca]
  classifiers:
    population:
      classifier: {auc: [0.7, 0.9]}
    statistic: [auc, f1]
    method: *with_an_se
    n: [40, 120]
  regression:
    population:
      linear_model: {errors: [normal, skewed, heteroscedastic]}
    statistic: ols
    method: *with_an_se
