oracle:
  _target_: covsim.methods.Oracle
