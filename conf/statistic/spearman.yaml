spearman:
  _target_: covsim.statistics.Spearman
