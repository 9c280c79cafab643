correlation:
  _target_: covsim.statistics.Correlation
