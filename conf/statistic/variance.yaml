variance:
  _target_: covsim.statistics.Variance
