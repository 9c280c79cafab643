trimmed_mean:
  _target_: covsim.statistics.TrimmedMean
