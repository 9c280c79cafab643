lognormal:
  _target_: covsim.populations.Lognormal
