beta:
  _target_: covsim.populations.Beta
