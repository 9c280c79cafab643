title: Complete cases against multiple imputation
aims: >-
  To see when each is unbiased for a slope whose confounder z is missing in about 40% of the rows, by what the
  missingness depends on: nothing, the exposure x, the outcome y, or z itself.
population:
  cohort: {call: "missing_data:cohort", depends_on: {sweep: [nothing, x, y, z]}}
method: ["missing_data:full_data", "missing_data:complete_cases", "missing_data:imputation"]
estimand: slope of x
truth: 0.5
n: 200
