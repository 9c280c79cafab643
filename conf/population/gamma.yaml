gamma:
  _target_: covsim.populations.Gamma
