logistic_model:
  _target_: covsim.populations.LogisticModel
