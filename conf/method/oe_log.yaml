oe_log:
  _target_: covsim.methods.OeLog
