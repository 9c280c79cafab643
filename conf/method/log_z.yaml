log_z:
  _target_: covsim.methods.LogZ
