# Steps on single rows, less the gradient that each had when last drawn, plus the mean of those
_target_: pipeline.core.solvers.saga.Saga
