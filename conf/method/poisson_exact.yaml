poisson_exact:
  _target_: covsim.methods.PoissonExact
