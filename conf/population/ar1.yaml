ar1:
  _target_: covsim.populations.Ar1
