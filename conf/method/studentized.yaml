studentized:
  _target_: covsim.methods.Studentized
