title: Welch, permutation and bootstrap tests on skewed data
aims: >-
  To find which test of two means holds its size on skewed costs, where the arms are alike and where they differ in size
  and skewness; and how large a trial must be to have 80% power.
population:
  alike: {call: "power:arms", group: treated, effect: {sweep: [0, 0.5]}}
  unlike: {call: "power:arms", group: treated, effect: {sweep: [0, 0.5]}, share: 0.25, sigma: 1.1}
statistic: mean_difference
method:
  welch: {use: t_test}
  permutation:
  bootstrap_t:
truth: "power:difference"
null_value: 0
n: [20, 40, 80, 160, 320]
B: 999
