# gd on shuffled mini-batches
_target_: pipeline.core.solvers.sgd.StochasticGradientDescent
batch_size: 1
unbiased: true # false leaves out the factor n under objective=total, to show what that slip does
average: false # true gives the mean of the weights after each step so far
