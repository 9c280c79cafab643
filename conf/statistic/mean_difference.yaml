mean_difference:
  _target_: covsim.statistics.MeanDifference
