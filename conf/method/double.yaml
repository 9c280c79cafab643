double:
  _target_: covsim.methods.Double
