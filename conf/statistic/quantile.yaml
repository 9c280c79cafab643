quantile:
  _target_: covsim.statistics.Quantile
