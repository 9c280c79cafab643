defaults:
  - population: [normal]
  - statistic: [mean]
  - method: [t, z, percentile, bca, expanded, studentized]
  - _self_
title: The bootstrap rejects a true null too often
aims: >-
  To see why a BCa test of a normal mean rejects a true null more often than its level allows, and what mends it.
  The bootstrap's standard error is too small by sqrt((n-1)/n), and it uses z where t is due. The z interval has
  the second fault alone; expanded corrects both; studentized has neither.
n: [5, 10, 25, 50, 100]
B: 2000
level: [0.6827, 0.95]
null_value: 0
experiments: 20000
reference:
  source: '"Lesson 6: Introduction to the Bootstrap" (a MATLAB course).'
  experiments: 1000
  figures:
    - {method: bca, n: 25, level: 0.95, measure: rejection, value: 0.073}
