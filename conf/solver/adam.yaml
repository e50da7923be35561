# w ← w − η m / (√v + eps), where m and v are running means of g and g², corrected for their start
_target_: pipeline.core.solvers.adam.Adam
beta1: 0.9
beta2: 0.999
eps: 1.0e-8
batch_size: all # or a number of rows
