gini:
  _target_: covsim.statistics.Gini
