"""From grids and their data to trials, and from trials to batches."""
