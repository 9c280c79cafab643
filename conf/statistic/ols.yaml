ols:
  _target_: covsim.statistics.Ols
