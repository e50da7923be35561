# The deviance of an amount above 0, whose spread grows with its mean, under a log link
_target_: pipeline.core.losses.tweedie.Gamma
