logistic:
  _target_: covsim.statistics.Logistic
