# w₀ = 0
_target_: pipeline.core.inits.Zeros
