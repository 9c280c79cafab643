expenditure:
  _target_: covsim.populations.Expenditure
