defaults:
  - hospital_ranks
  - _self_
title: Hospital league tables, small enough to run in a minute
aims: The analysis of `hospital_ranks`, on 40 hospitals and 8 indicators.
population:
  hospitals: {hospitals: 40, indicators: 8}
n: 2000
experiments: 60
scenarios:
  patients resampled: {B: 399}
