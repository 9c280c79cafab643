poisson_model:
  _target_: covsim.populations.PoissonModel
