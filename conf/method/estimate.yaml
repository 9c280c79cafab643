estimate:
  _target_: covsim.methods.Estimate
