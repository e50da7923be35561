"""etasweep beside its peers, on the same work and cores. docs/speed.md has the method."""
