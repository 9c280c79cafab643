pk_trial:
  _target_: covsim.populations.PkTrial
