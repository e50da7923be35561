# logistic for a target with two values, else squared
_target_: null
