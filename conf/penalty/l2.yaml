# ‖w‖₂²: ridge
_target_: pipeline.core.penalties.l2.L2
