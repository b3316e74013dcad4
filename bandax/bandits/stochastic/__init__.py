"""Arms with fixed reward distributions."""
