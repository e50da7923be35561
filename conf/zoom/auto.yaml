# Refine η and λ around the best point until the validation score stops improving
rounds: 20 # at most this many for each stage of the search
tol: 1e-4 # scores that differ by less than this fraction count as equal
work: 1 # times the usual work that step sizes may race for, about two seconds a solver
budget: 15 # for train=: whole trials' worth of epochs, for each combination of listed values
