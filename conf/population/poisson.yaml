poisson:
  _target_: covsim.populations.Poisson
