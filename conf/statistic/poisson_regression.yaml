poisson_regression:
  _target_: covsim.statistics.PoissonRegression
