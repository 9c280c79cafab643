oe_ratio:
  _target_: covsim.statistics.OeRatio
