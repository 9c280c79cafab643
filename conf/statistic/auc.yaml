auc:
  _target_: covsim.statistics.Auc
