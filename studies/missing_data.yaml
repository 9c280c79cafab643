title: Complete cases against multiple imputation
aims: >-
  To see when each is unbiased for a slope whose confounder z is missing in about 40% of the rows, by what the
  missingness depends on: nothing, the exposure x, the outcome y, or z itself.
population:
  cohort: {call: "missing_data:cohort", depends_on: {sweep: [nothing, x, y, z]}}
method:
  full_data: {call: "missing_data:full_data", yardstick: true}
  complete_cases: {call: "missing_data:complete_cases"}
  imputation: {call: "missing_data:imputation"}
estimand: slope of x
truth: 0.5
n: 200
