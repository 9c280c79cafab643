nonlinear:
  _target_: covsim.statistics.Nonlinear
