"""What every family shares: the protocols, parameters, random draws, schedules and running sums."""
