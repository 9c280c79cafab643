case:
  _target_: covsim.schemes.Case
