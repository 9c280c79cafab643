bayesian:
  _target_: covsim.schemes.Bayesian
