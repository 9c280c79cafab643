percentile:
  _target_: covsim.methods.Percentile
