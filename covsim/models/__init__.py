"""The mathematics of fitted models, which a population and its statistic may share."""
