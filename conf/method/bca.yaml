bca:
  _target_: covsim.methods.Bca
