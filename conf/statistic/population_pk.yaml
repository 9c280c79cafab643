population_pk:
  _target_: covsim.statistics.PopulationPk
