"""From a batch to its tables, here or on a cluster."""
