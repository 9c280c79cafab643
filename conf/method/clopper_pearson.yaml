clopper_pearson:
  _target_: covsim.methods.ClopperPearson
