proportion:
  _target_: covsim.statistics.Proportion
