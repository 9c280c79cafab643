ratio_of_means:
  _target_: covsim.statistics.RatioOfMeans
