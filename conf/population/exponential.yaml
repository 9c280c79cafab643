exponential:
  _target_: covsim.populations.Exponential
