normal:
  _target_: covsim.populations.Normal
