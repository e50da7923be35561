"""Encoded features to richer ones: logarithms, splines, calendars and products."""
