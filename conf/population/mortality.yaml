mortality:
  _target_: covsim.populations.Mortality
