mean:
  _target_: covsim.statistics.Mean
