bc:
  _target_: covsim.methods.Bc
