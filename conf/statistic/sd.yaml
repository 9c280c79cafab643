sd:
  _target_: covsim.statistics.Sd
