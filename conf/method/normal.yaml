normal:
  _target_: covsim.methods.Normal
