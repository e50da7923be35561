"""The core alone, beside scikit-learn and JAX. Neither side records a curve or stops early."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from joblib import Parallel, delayed
from sklearn.linear_model import SGDRegressor

from benchmarks.measure import HEADER, compare, side_by_side, table
from benchmarks.tables import regression
from pipeline.core.design import Design
from pipeline.core.loop import Method, Points, solve
from pipeline.core.losses.half_squared import HalfSquared
from pipeline.core.losses.logistic import Logistic
from pipeline.core.penalties.l2 import L2
from pipeline.core.problem import Problem
from pipeline.core.solvers.gd import GradientDescent
from pipeline.core.solvers.sgd import StochasticGradientDescent

jax.config.update("jax_enable_x64", True)


def grid(trials, top):
    return top * np.geomspace(1, 0.1, trials), np.geomspace(1e-4, 1e-2, trials)


def ours(X, y, loss, solver, eta, lam, epochs):
    points = Points(eta, lam, np.ones(len(eta)), np.zeros((len(eta), X.shape[1])))
    method = Method(L2(), solver, epochs=epochs, tol=0, spacing=epochs)
    return solve(Problem(Design.of(X), y, loss), method, points).weights


def scikit_learn_sgd(X, y, eta, lam, epochs):
    def fit(eta, lam):
        keys = {"learning_rate": "constant", "fit_intercept": False, "tol": None, "random_state": 0}
        return SGDRegressor(eta0=eta, alpha=2 * lam, max_iter=epochs, **keys).fit(X, y).coef_

    pool = Parallel(n_jobs=-1 if len(eta) > 1 else 1, prefer="threads")
    return np.array(pool(delayed(fit)(*pair) for pair in zip(eta, lam, strict=True)))


@jax.jit
@partial(jax.vmap, in_axes=(None, None, None, 0, 0))
def jax_sgd(X, y, order, eta, lam):
    def step(w, rows):
        x, error = X[rows], X[rows] @ w - y[rows]
        return w - eta * ((error @ x / len(rows) if rows.ndim else error * x) + 2 * lam * w), None

    return jax.lax.scan(step, jnp.zeros(X.shape[1]), order)[0]


@partial(jax.jit, static_argnums=(4, 5))
@partial(jax.vmap, in_axes=(None, None, 0, 0, None, None))
def jax_gd(X, y, eta, lam, epochs, logistic):
    if logistic:
        gradient = lambda w: (-y / (1 + jnp.exp(y * (X @ w)))) @ X / len(y)  # noqa: E731
    else:
        gram, moment = X.T @ X / len(y), X.T @ y / len(y)
        gradient = lambda w: gram @ w - moment  # noqa: E731
    step = lambda _, w: w - eta * (gradient(w) + 2 * lam * w)  # noqa: E731
    return jax.lax.fori_loop(0, epochs, step, jnp.zeros(X.shape[1]))


def sgd_case(d, trials, size):
    n, epochs = 9600, 5 if trials > 1 else 20
    X, y = regression(n, d)
    eta, lam = grid(trials, 0.02 * size**0.5 / d)
    on_device = jax.block_until_ready((jnp.array(X), jnp.array(y)))

    def with_jax():
        rng = np.random.default_rng([0, 1])
        order = np.concatenate([rng.permutation(n) for _ in range(epochs)])
        return np.array(
            jax_sgd(*on_device, order.reshape(-1, size) if size > 1 else order, eta, lam)
        )

    calls = [
        partial(ours, X, y, HalfSquared(), StochasticGradientDescent(size), eta, lam, epochs),
        with_jax,
    ]
    calls += [partial(scikit_learn_sgd, X, y, eta, lam, epochs)] * (size == 1)
    mine, by_jax, *others = side_by_side(*calls, repeats=3)
    job = f"SGD by {size}, {d} features, {trials} trial{'s' * (trials > 1)}"
    for other in others:  # it shuffles in its own way, so the losses agree but not the weights
        losses = [((side.result @ X.T - y) ** 2).mean(axis=1) for side in (mine, other)]
        np.testing.assert_allclose(*losses, rtol=0.03)
        compare(job, "scikit-learn", mine, other, 5 if trials == 256 else 2)
    np.testing.assert_allclose(mine.result, by_jax.result, atol=1e-9)
    compare(job, "JAX", mine, by_jax, 2)


def gd_case(n, d, trials, epochs, logistic):
    X, y = regression(n, d, correlation=0.9)
    y, (eta, lam) = np.sign(y) if logistic else y, grid(trials, 0.02)
    on_device, loss = (jnp.array(X), jnp.array(y)), Logistic() if logistic else HalfSquared()
    mine, peer = side_by_side(
        partial(ours, X, y, loss, GradientDescent(), eta, lam, epochs),
        lambda: np.array(jax_gd(*on_device, eta, lam, epochs, logistic)),
    )
    np.testing.assert_allclose(mine.result, peer.result, atol=1e-9)
    kind = "logistic" if logistic else "least-squares"
    compare(f"{kind} GD, {n:,} × {d}, {trials} trials, {epochs:,} steps", "JAX", mine, peer, 2)


def sgd():
    table(*HEADER)
    for size in (1, 32):
        for d in (10, 50, 500):
            for trials in (1, 16, 256):
                sgd_case(d, trials, size)


def gd():
    table(*HEADER)
    gd_case(442, 10, 256, 1000, logistic=False)
    gd_case(20_000, 50, 256, 100, logistic=False)
    gd_case(20_000, 50, 256, 1000, logistic=False)
    gd_case(569, 30, 16, 1000, logistic=True)
    gd_case(569, 30, 256, 300, logistic=True)
    gd_case(20_000, 50, 16, 100, logistic=True)
    gd_case(20_000, 50, 256, 20, logistic=True)
