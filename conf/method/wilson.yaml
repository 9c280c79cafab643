wilson:
  _target_: covsim.methods.Wilson
