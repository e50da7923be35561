"""From grids and data to tables and a verdict. Nothing here knows of Hydra or of a disk."""
