wild:
  _target_: covsim.schemes.Wild
