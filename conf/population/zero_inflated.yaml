zero_inflated:
  _target_: covsim.populations.ZeroInflated
