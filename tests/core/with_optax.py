"""Prints where optax ends on ridge. It runs as a process, since JAX's threads forbid a fork."""

import json
from itertools import product

import numpy as np

from tests.core.problems import table

EPOCHS, ETA, LAMBDA = 12, 0.02, 0.1
CASES = list(product(("momentum", "adam"), (40, 8), (None, 0, 0.25)))


def end(name, size, warmup):
    (X, y), rng, steps, rate = table(), np.random.default_rng([0, 1]), EPOCHS * 40 // size, ETA
    if warmup is not None:
        rate = optax.warmup_cosine_decay_schedule(0, ETA, int(warmup * steps), steps)
    theirs = optax.adam(rate) if name == "adam" else optax.sgd(rate, momentum=0.9)
    state, update = theirs.init(w := np.zeros(5)), jax.jit(theirs.update)
    for rows in np.concatenate([rng.permutation(40) for _ in range(EPOCHS)]).reshape(steps, -1):
        move, state = update(2 * (X[rows] @ w - y[rows]) @ X[rows] / size + 2 * LAMBDA * w, state)
        w = w + np.array(move)
    return w.tolist()


if __name__ == "__main__":
    import jax
    import optax

    jax.config.update("jax_enable_x64", True)
    print(json.dumps([end(*case) for case in CASES]))
