# ‖w‖₁: lasso
_target_: pipeline.core.penalties.l1.L1
