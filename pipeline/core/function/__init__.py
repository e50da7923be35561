"""A user's own function as a problem for the solvers."""
