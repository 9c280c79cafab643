clustered:
  _target_: covsim.populations.Clustered
