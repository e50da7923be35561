# The deviance of a count, under a log link
_target_: pipeline.core.losses.tweedie.Poisson
