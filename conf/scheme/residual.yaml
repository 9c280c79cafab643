residual:
  _target_: covsim.schemes.Residual
