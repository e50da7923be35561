"""The core alone, beside scikit-learn and JAX. Neither side records a curve or stops early."""

import warnings
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression, SGDRegressor

from benchmarks.measure import HEADER, compare, side_by_side, table
from benchmarks.tables import regression, scattered
from pipeline.core.linear.design import Design
from pipeline.core.linear.problem import LinearProblem
from pipeline.core.loop import solve
from pipeline.core.losses.half_squared import HalfSquared
from pipeline.core.losses.logistic import Logistic
from pipeline.core.penalties.l1 import L1
from pipeline.core.penalties.l2 import L2
from pipeline.core.solvers.adam import Adam
from pipeline.core.solvers.gd import GradientDescent
from pipeline.core.solvers.momentum import Momentum
from pipeline.core.solvers.saga import Saga
from pipeline.core.solvers.sgd import StochasticGradientDescent
from pipeline.core.trials import Method, Points

jax.config.update("jax_enable_x64", True)

RULES = {"momentum": partial(optax.sgd, momentum=0.9), "Adam": optax.adam}


def grid(trials, top):
    return top * np.geomspace(1, 0.1, trials), np.geomspace(1e-4, 1e-2, trials)


def plural(trials):
    return f"{trials} trial{'s' * (trials > 1)}"


def ours(X, y, loss, solver, eta, lam, epochs, penalty=None):
    points = Points(eta, lam, np.ones(len(eta)), np.zeros((len(eta), X.shape[1])))
    method = Method(penalty or L2(), solver, epochs=epochs, tol=0, spacing=epochs)
    return solve(LinearProblem(Design.of(X), y, loss), method, points).weights


def in_threads(fit, eta, lam):
    pool = Parallel(n_jobs=-1 if len(eta) > 1 else 1, prefer="threads")
    return np.array(pool(delayed(fit)(*pair) for pair in zip(eta, lam, strict=True)))


def scikit_learn_sgd(X, y, eta, lam, epochs, penalty="l2"):
    def fit(eta, lam):
        keys = {"learning_rate": "constant", "fit_intercept": False, "tol": None, "random_state": 0}
        alpha = lam * (2 if penalty == "l2" else 1)
        model = SGDRegressor(eta0=eta, alpha=alpha, max_iter=epochs, penalty=penalty, **keys)
        return model.fit(X, y).coef_

    return in_threads(fit, eta, lam)


def stepping(rule, eta, lam, size):
    """The first state, and a step from a function that gives the loss's gradient."""
    optimiser = RULES[rule](eta) if rule in RULES else None

    def step(carried, gradient):
        w, state = carried
        g = gradient(w) + 2 * lam * w
        move, state = optimiser.update(g, state) if optimiser else (-eta * g, state)
        return w + move, state

    w = jnp.zeros(size)
    return (w, optimiser.init(w) if optimiser else None), step


@partial(jax.jit, static_argnums=5)
@partial(jax.vmap, in_axes=(None, None, None, 0, 0, None))
def jax_sampled(X, y, order, eta, lam, rule):
    start, step = stepping(rule, eta, lam, X.shape[1])

    def on(carried, rows):
        def gradient(w):
            x, error = X[rows], X[rows] @ w - y[rows]
            return error @ x / len(rows) if rows.ndim else error * x

        return step(carried, gradient), None

    return jax.lax.scan(on, start, order)[0][0]


@partial(jax.jit, static_argnums=(4, 5, 6))
@partial(jax.vmap, in_axes=(None, None, 0, 0, None, None, None))
def jax_full(X, y, eta, lam, epochs, logistic, rule):
    if logistic:
        gradient = lambda w: (-y / (1 + jnp.exp(y * (X @ w)))) @ X / len(y)  # noqa: E731
    else:
        gram, moment = X.T @ X / len(y), X.T @ y / len(y)
        gradient = lambda w: gram @ w - moment  # noqa: E731
    start, step = stepping(rule, eta, lam, X.shape[1])
    return jax.lax.fori_loop(0, epochs, lambda _, carried: step(carried, gradient), start)[0]


def solver_for(rule, size):
    plain = GradientDescent() if size == "all" else StochasticGradientDescent(size)
    return {"momentum": Momentum(size), "Adam": Adam(size)}.get(rule, plain)


def mean_squares(X, y, *sides):
    return [((side.result @ X.T - y) ** 2).mean(axis=1) for side in sides]


def sampled_case(rule, d, trials, size):
    n, epochs = 9600, 5 if trials > 1 else 20
    X, y = regression(n, d)
    eta, lam = grid(trials, 0.02 * size**0.5 / d / (10 if rule in RULES else 1))
    on_device = jax.block_until_ready((jnp.array(X), jnp.array(y)))

    def with_jax():
        rng = np.random.default_rng([0, 1])
        order = np.concatenate([rng.permutation(n) for _ in range(epochs)])
        order = order.reshape(-1, size) if size > 1 else order
        return np.array(jax_sampled(*on_device, order, eta, lam, rule))

    calls = [partial(ours, X, y, HalfSquared(), solver_for(rule, size), eta, lam, epochs), with_jax]
    calls += [partial(scikit_learn_sgd, X, y, eta, lam, epochs)] * (size == 1)
    mine, by_jax, *others = side_by_side(*calls, repeats=3)
    job = f"{rule} by {size}, {d} features, {plural(trials)}"
    for other in others:  # it shuffles in its own way, so the losses agree but not the weights
        np.testing.assert_allclose(*mean_squares(X, y, mine, other), rtol=0.03)
        compare(job, "scikit-learn", mine, other, 2)
    np.testing.assert_allclose(mine.result, by_jax.result, atol=1e-9)
    compare(job, "JAX", mine, by_jax, 2)


def full_case(rule, n, d, trials, epochs, logistic):
    X, y = regression(n, d, correlation=0.9)
    y, (eta, lam) = np.sign(y) if logistic else y, grid(trials, 0.002 if rule == "Adam" else 0.02)
    on_device, loss = (jnp.array(X), jnp.array(y)), Logistic() if logistic else HalfSquared()
    mine, peer = side_by_side(
        partial(ours, X, y, loss, solver_for(rule, "all"), eta, lam, epochs),
        lambda: np.array(jax_full(*on_device, eta, lam, epochs, logistic, rule)),
    )
    np.testing.assert_allclose(mine.result, peer.result, atol=1e-9)
    kind = "logistic" if logistic else "least-squares"
    job = f"{kind} {rule}, {n:,} × {d}, {plural(trials)}, {epochs:,} steps"
    compare(job, "JAX", mine, peer, 2)


def saga_case(d, trials):
    """scikit-learn chooses its own η, and we take that. It draws other rows."""
    n, epochs = 9600, 10
    X, y = regression(n, d)
    y, lam = np.sign(y), grid(trials, 1)[1]
    L = (X**2).sum(axis=1).max() / 4 + 2 * lam
    eta = 1 / (2 * L + np.minimum(4 * n * lam, L))

    def fit(_, lam):
        keys = {"solver": "saga", "tol": 0, "fit_intercept": False, "random_state": 0}
        return LogisticRegression(alpha=2 * n * lam, max_iter=epochs, **keys).fit(X, y).coef_[0]

    mine, peer = side_by_side(
        partial(ours, X, y, Logistic(), Saga(), eta, lam, epochs),
        partial(in_threads, fit, eta, lam),
        repeats=3,
    )
    losses = (Logistic().value(side.result @ X.T, y).mean(axis=1) for side in (mine, peer))
    np.testing.assert_allclose(*losses, rtol=2e-3)
    compare(f"logistic SAGA, {d} features, {plural(trials)}", "scikit-learn", mine, peer, 2)


def sparse_case(trials):
    X, y = scattered(100_000, 50_000)
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    eta, lam = grid(trials, 0.01)
    settings = eta, lam / 1000, 10
    mine, peer = side_by_side(
        partial(ours, X, y, HalfSquared(), StochasticGradientDescent(), *settings, L1()),
        partial(scikit_learn_sgd, X, y, *settings, "l1"),
        repeats=3,
    )
    np.testing.assert_allclose(*mean_squares(X, y, mine, peer), rtol=0.03)
    compare(
        f"sparse lasso by SGD, 100,000 × 50,000, {plural(trials)}", "scikit-learn", mine, peer, 2
    )


def steps():
    warnings.simplefilter("ignore")
    table(*HEADER)
    sampled_case("SGD", 10, 1, size=1)
    sampled_case("SGD", 50, 256, size=1)
    sampled_case("SGD", 500, 16, size=32)
    sampled_case("Adam", 50, 256, size=32)
    full_case("GD", 20_000, 50, 256, 1000, logistic=False)
    full_case("GD", 20_000, 50, 256, 20, logistic=True)
    full_case("momentum", 2000, 30, 16, 500, logistic=True)
    full_case("Adam", 2000, 50, 1, 1000, logistic=False)
    saga_case(100, 16)
    sparse_case(1)
