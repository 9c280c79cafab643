permutation:
  _target_: covsim.methods.Permutation
