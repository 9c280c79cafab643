bootstrap_t:
  _target_: covsim.methods.BootstrapT
