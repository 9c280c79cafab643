skewness:
  _target_: covsim.statistics.Skewness
