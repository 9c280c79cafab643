linear_model:
  _target_: covsim.populations.LinearModel
