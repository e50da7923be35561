# Runs trials together in batches. hydra/sweeper=basic runs one job per trial instead.
_target_: hydra_plugins.etasweep_plugin.BatchSweeper
params: null
