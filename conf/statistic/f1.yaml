f1:
  _target_: covsim.statistics.F1
