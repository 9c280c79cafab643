wald:
  _target_: covsim.methods.Wald
