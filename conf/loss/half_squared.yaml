# ½ (p − y)²: the other common convention. It halves L and λ_max.
_target_: pipeline.core.losses.half_squared.HalfSquared
