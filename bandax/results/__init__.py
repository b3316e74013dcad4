"""Results: summaries, plots and files. It knows arrays, and nothing of simulation."""
