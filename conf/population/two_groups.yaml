two_groups:
  _target_: covsim.populations.TwoGroups
