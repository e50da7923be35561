# Run batches on Dask. Needs the dask extra.
address: null # a scheduler, tcp://host:port; null starts a local cluster
workers: null # of a local cluster; null: one per core
