# Three or more classes, with a set of weights for each. Numbers count as labels.
_target_: pipeline.core.losses.softmax.Softmax
