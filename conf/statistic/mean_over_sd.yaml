mean_over_sd:
  _target_: covsim.statistics.MeanOverSd
