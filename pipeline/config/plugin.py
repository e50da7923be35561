"""Hydra plugins."""
