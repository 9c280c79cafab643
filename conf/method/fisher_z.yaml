fisher_z:
  _target_: covsim.methods.FisherZ
