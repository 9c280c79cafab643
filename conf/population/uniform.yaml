uniform:
  _target_: covsim.populations.Uniform
