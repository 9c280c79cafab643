smoothed:
  _target_: covsim.schemes.Smoothed
