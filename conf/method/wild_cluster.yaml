wild_cluster:
  _target_: covsim.methods.WildCluster
