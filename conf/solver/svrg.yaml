# Steps on single rows, corrected by a full gradient at the start of each epoch
_target_: pipeline.core.solvers.svrg.Svrg
