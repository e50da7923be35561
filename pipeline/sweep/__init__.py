"""From a `Sweep` to its tables: grids, batches, executors, zoom, selection and the verdict."""
