expanded:
  _target_: covsim.methods.Expanded
