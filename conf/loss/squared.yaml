# (p − y)²
_target_: pipeline.core.losses.squared.Squared
