bernoulli:
  _target_: covsim.populations.Bernoulli
