# Σ √|wⱼ|: not convex, so the starting point decides where a run ends
_target_: pipeline.core.penalties.l_half.LHalf
