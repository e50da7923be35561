# One split of the training rows
_target_: pipeline.data.splitting.splitters.Holdout
fraction: 0.2
