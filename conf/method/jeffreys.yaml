jeffreys:
  _target_: covsim.methods.Jeffreys
