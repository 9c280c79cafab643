title: Exponential, Weibull and Cox models for a hazard ratio
aims: >-
  To see what it costs to assume a constant hazard when it rises, and what it costs not to assume one when it is
  constant. This is the example of Morris, White and Crowther (2019), with the design of their published code.
population:
  trial: {call: "survival:trial", shape: {sweep: [1, 1.5]}}
method: ["survival:exponential", "survival:weibull", "survival:cox"]
estimand: log hazard ratio
truth: -0.5
null_value: 0
n: 300
