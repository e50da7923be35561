# v ← β v + g, w ← w − η v
_target_: pipeline.core.solvers.momentum.Momentum
beta: 0.9
batch_size: all # or a number of rows
