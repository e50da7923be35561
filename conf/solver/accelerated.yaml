# gd with Nesterov's momentum and adaptive restart (FISTA)
_target_: pipeline.core.solvers.accelerated.Accelerated
