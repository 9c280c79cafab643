chi_square:
  _target_: covsim.methods.ChiSquare
