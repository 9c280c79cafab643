stationary:
  _target_: covsim.schemes.Stationary
