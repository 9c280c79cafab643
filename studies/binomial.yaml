defaults:
  - population: [bernoulli]
  - statistic: [proportion]
  - method: [wald, wilson, agresti_coull, jeffreys, clopper_pearson]
  - _self_
title: Exact coverage of intervals for a proportion
aims: >-
  To compute, not simulate, the coverage of five intervals for a proportion: every number of successes is
  enumerated with its binomial chance, so there is no Monte Carlo error.
exact: true
scenarios:
  over p:
    n: [15, 40]
    population:
      bernoulli:
        p: [
          0.01, 0.02, 0.03, 0.04, 0.05, 0.06, 0.07, 0.08, 0.09, 0.1, 0.11, 0.12, 0.13, 0.14, 0.15, 0.16,
          0.17, 0.18, 0.19, 0.2, 0.21, 0.22, 0.23, 0.24, 0.25, 0.26, 0.27, 0.28, 0.29, 0.3, 0.31, 0.32,
          0.33, 0.34, 0.35, 0.36, 0.37, 0.38, 0.39, 0.4, 0.41, 0.42, 0.43, 0.44, 0.45, 0.46, 0.47, 0.48,
          0.49, 0.5, 0.51, 0.52, 0.53, 0.54, 0.55, 0.56, 0.57, 0.58, 0.59, 0.6, 0.61, 0.62, 0.63, 0.64,
          0.65, 0.66, 0.67, 0.68, 0.69, 0.7, 0.71, 0.72, 0.73, 0.74, 0.75, 0.76, 0.77, 0.78, 0.79, 0.8,
          0.81, 0.82, 0.83, 0.84, 0.85, 0.86, 0.87, 0.88, 0.89, 0.9, 0.91, 0.92, 0.93, 0.94, 0.95, 0.96,
          0.97, 0.98, 0.99]
  over n:
    population: {bernoulli: {p: [0.005]}}
    n: [
          20, 40, 60, 80, 100, 120, 140, 160, 180, 200, 220, 240, 260, 280, 300, 320, 340, 360, 380,
          400, 420, 440, 460, 480, 500, 520, 540, 560, 580, 591, 592, 600, 620, 640, 660, 680, 700, 720,
          740, 760, 780, 800, 820, 840, 860, 880, 900, 920, 940, 960, 980, 1000, 1020, 1040, 1060, 1080,
          1100, 1120, 1140, 1160, 1180, 1200, 1220, 1240, 1260, 1280, 1300, 1320, 1340, 1360, 1380,
          1400, 1420, 1440, 1460, 1480, 1500]
reference:
  source: 'the published exact coverage of the Wald interval.'
  figures:
    - {method: wald, p: 0.5, n: 40, value: 0.9193}
    - {method: wald, p: 0.005, n: 591, value: 0.9449}
    - {method: wald, p: 0.005, n: 592, value: 0.7922}
