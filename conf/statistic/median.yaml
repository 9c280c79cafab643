median:
  _target_: covsim.statistics.Median
