league_table:
  _target_: covsim.statistics.LeagueTable
