order_statistic:
  _target_: covsim.methods.OrderStatistic
