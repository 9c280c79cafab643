cluster:
  _target_: covsim.schemes.Cluster
