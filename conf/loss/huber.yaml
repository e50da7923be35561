# ½ r² for a residual within delta, linear beyond
_target_: pipeline.core.losses.huber.Huber
delta: 1.0 # in the units of the target
