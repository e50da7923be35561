"""etasweep: tracked step-size and penalty sweeps for linear models."""
