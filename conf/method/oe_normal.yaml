oe_normal:
  _target_: covsim.methods.OeNormal
