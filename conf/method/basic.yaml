basic:
  _target_: covsim.methods.Basic
