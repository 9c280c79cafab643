laplace:
  _target_: covsim.populations.Laplace
