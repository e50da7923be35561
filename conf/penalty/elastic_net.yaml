# r ‖w‖₁ + (1 − r) ‖w‖₂²
_target_: pipeline.core.penalties.elastic_net.ElasticNet
l1_ratio: 0.5
