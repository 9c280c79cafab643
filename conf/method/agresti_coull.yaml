agresti_coull:
  _target_: covsim.methods.AgrestiCoull
