# Half a cosine wave from η down to 0 over the budget of epochs
_target_: pipeline.core.schedules.Cosine
warmup: 0.0 # the share of the budget over which it first rises from 0
