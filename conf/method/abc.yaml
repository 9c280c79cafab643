abc:
  _target_: covsim.methods.Abc
