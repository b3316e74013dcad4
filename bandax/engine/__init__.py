"""Runs trials. It knows the protocols, and no algorithm."""
