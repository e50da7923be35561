# w₀ ~ N(0, σ² I), drawn from the trial's seed
_target_: pipeline.core.inits.Normal
sigma: 1.0
