t_test:
  _target_: covsim.methods.TTest
