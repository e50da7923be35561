# logistic for two classes, softmax for more, poisson with data.exposure, else squared
_target_: null
