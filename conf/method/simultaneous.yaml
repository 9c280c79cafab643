simultaneous:
  _target_: covsim.methods.Simultaneous
