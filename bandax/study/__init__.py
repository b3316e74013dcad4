"""Studies: `run`, sweeps, study files and the command line."""
