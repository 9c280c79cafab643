predictive:
  _target_: covsim.methods.Predictive
