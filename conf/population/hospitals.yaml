hospitals:
  _target_: covsim.populations.Hospitals
