contaminated:
  _target_: covsim.populations.Contaminated
