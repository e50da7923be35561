"""Small seeded problems, and a short way to solve them."""

import numpy as np

from pipeline.core.linear.design import Design
from pipeline.core.linear.problem import LinearProblem
from pipeline.core.linear.shortcuts import Kernels
from pipeline.core.loop import solve
from pipeline.core.objective import smoothness
from pipeline.core.trials import Method, Points
from tests.options import LOSSES, PENALTIES, SCHEDULES, SOLVERS, suitable


def table(loss="squared", n=40, d=5, seed=0, centred=True):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, d)) + 0.5 * rng.standard_normal((n, 1))
    X = X - X.mean(axis=0) if centred else X + 0.7
    y = X @ rng.standard_normal(d) + rng.standard_normal(n) + 1.0
    return X, suitable(LOSSES[loss], y + LOSSES[loss].classifies * rng.standard_normal(n))


def problem_of(X, y, loss="squared"):
    return LinearProblem(Design.of(X, intercept=True), y, LOSSES[loss])


def in_numpy(monkeypatch):
    for name in ("full_steps", "sampled_steps"):
        monkeypatch.setattr(Kernels, name, lambda *_: False)


def fit(problem, c, lam=0.0, penalty="l2", solver="gd", schedule="constant", **keys):
    """Trials at η = c/L."""
    c, lam, scale = np.broadcast_arrays(np.atleast_1d(c) * 1.0, lam * 1.0, keys.pop("scale", 1.0))
    start = np.broadcast_to(keys.pop("start", 0.0), (len(c), problem.design.p))
    L = [smoothness(problem, PENALTIES[penalty], *pair) for pair in zip(lam, scale, strict=True)]
    solver = SOLVERS[solver] if isinstance(solver, str) else solver
    method = Method(PENALTIES[penalty], solver, SCHEDULES[schedule], **keys)
    return solve(problem, method, Points(c / L, lam, scale, start), keep_path=True)
