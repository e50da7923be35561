# log(1 + exp(−y p)). The label that sorts last is the positive class.
_target_: pipeline.core.losses.logistic.Logistic
