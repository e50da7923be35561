"""Hydra: from overrides to a checked `Sweep`."""
