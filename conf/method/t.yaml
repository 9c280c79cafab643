t:
  _target_: covsim.methods.T
