"""`script.py ETAS LAMBDAS`, each a list with commas."""

import sys
from itertools import product

from trial import run_trial, split, tracker

data, store = split(), tracker()
for eta, lam in product(*(map(float, word.split(",")) for word in sys.argv[1:])):
    run_trial(data, *store, eta, lam)
