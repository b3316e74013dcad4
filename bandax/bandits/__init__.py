"""Bandit problems and the agents that play them."""
