defaults:
  - statistic: [ols]
  - scheme: [case, residual, wild, parametric]
  - method: [t, percentile]
  - _self_
title: Resampling cases or residuals
aims: >-
  To compare four ways of bootstrapping a regression with the model-based and HC3 intervals, and to test the
  advice that small samples want the parametric bootstrap. Its normal errors are right for errors=normal and
  wrong for the other two; its Poisson counts are right without overdispersion and wrong with it.
method:
  t_hc3: {use: t, errors: hc3}
n: [12, 100]
B: 999
scenarios:
  least squares:
    population:
      linear_model: {errors: [normal, skewed, heteroscedastic], x: [fixed, random]}
  counts:
    population:
      poisson_model: {overdispersion: [0, 1]}
    statistic: poisson_regression
    scheme: [case, parametric]
    method: [t, t_hc3, percentile]
    n: [30, 100]
    B: 399
  logistic:
    population: logistic_model
    statistic: logistic
    scheme: [case, parametric]
    method: [z, percentile]
    n: [30, 100]
    B: 399
  curve:
    population: curve_model
    statistic: nonlinear
    scheme: [case, residual]
    method: [t, percentile]
    n: 30
    B: 399
