logistic_mixed:
  _target_: covsim.statistics.LogisticMixed
