z:
  _target_: covsim.methods.Z
