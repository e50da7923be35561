"""Loops that are too small for NumPy, compiled by Numba from the parts' own methods."""
