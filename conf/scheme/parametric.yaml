parametric:
  _target_: covsim.schemes.Parametric
