bivariate_normal:
  _target_: covsim.populations.BivariateNormal
