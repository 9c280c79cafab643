stratified:
  _target_: covsim.schemes.Stratified
