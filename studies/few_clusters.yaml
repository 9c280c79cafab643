title: Tests of a treatment that few clusters get
aims: >-
  To see how few clusters a cluster-robust t test can do with, and how far the wild cluster bootstrap and the
  jackknife mend it, where the clusters are of one size and where they differ. Here n counts clusters.
population:
  schools: {call: "few_clusters:schools", cluster: school, effect: {sweep: [0, 0.5]}, spread: {sweep: [0, 0.8]}}
statistic:
  ols: {formula: y ~ treated}
method:
  robust_t: {use: t_test, errors: cluster}
  wild_cluster: {weights: [rademacher, webb]}
  jackknife: "few_clusters:jackknife"
truth: "few_clusters:slope"
null_value: 0
n: [6, 9, 12, 24, 48]
B: 999
