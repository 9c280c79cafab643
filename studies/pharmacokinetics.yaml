defaults:
  - population: [pk_trial]
  - statistic: [population_pk]
  - scheme: [cluster]
  - method: [percentile, normal, bca]
  - _self_
title: The subject bootstrap of a population pharmacokinetic model
aims: >-
  To measure the coverage of the 90% limits that pharmacometricians publish, with the 26 subjects and 14 sampling
  times of Lee et al. (Transl Clin Pharmacol 2015;23:66), on one compartment with first-order absorption.
n: 26
B: 199
level: 0.9
experiments: 300
