# The deviance of an amount that may be 0, under a log link
_target_: pipeline.core.losses.tweedie.Tweedie
power: 1.5 # from 1, which is poisson, to 2, which is gamma
