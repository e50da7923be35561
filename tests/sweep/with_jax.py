"""Prints where optax and a sweep end on Rosenbrock. A process, as JAX forbids a fork."""

import json
import sys

import jax
import numpy as np
import optax

from pipeline import api


def valley(w):
    return (1 - w[0]) ** 2 + 100 * (w[1] - w[0] ** 2) ** 2


def by_optax(optimiser):
    w = np.array([-1.2, 1.0], np.float32)
    state, update, slope = optimiser.init(w), jax.jit(optimiser.update), jax.jit(jax.grad(valley))
    for _ in range(60):
        move, state = update(slope(w), state)
        w = w + np.array(move)
    return w.tolist()


def by_a_sweep(solver):
    keys = {"tracking": "none", "report": False, "output_dir": sys.argv[1], "epochs": 60}
    function = jax.value_and_grad(valley)
    results = api.run(function=function, start=[-1.2, 1], solver=solver, eta=1e-3, **keys)
    return results.best_weights().tolist()


theirs = {"gd": optax.sgd(1e-3), "momentum": optax.sgd(1e-3, 0.9), "adam": optax.adam(1e-3)}
print(json.dumps([[by_a_sweep(name), by_optax(theirs[name])] for name in theirs]))
