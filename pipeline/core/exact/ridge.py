"""A quadratic loss and penalty: one decomposition serves every λ.

w = −(H + ridge)⁻¹ g at the null model, for columns whose mean is left to the intercept. Each way
to compute that returns the weights (k, d) and that mean.
"""

from collections.abc import Generator

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.exact.descent import Descent, Path, Walk
from pipeline.core.exact.models import MAX_NUMBERS
from pipeline.core.linear.problem import LinearProblem

_FEW = 4  # values of λ for which a Cholesky factor each is cheaper
_MAX_STEPS = 1_500  # the side of the tridiagonal matrix


def walk(fit: Descent, path: Path, start: Array | None) -> Walk:
    problem, design, quadratic = fit.problem, fit.problem.design, fit.curvature.quadratic
    if len(path.lams) <= _FEW and quadratic:
        yield from fit.walk(path, start)
        return
    ridges = fit.penalty.curvature * path.lams[:, None]
    if quadratic:
        V, mean = _spectral(problem, quadratic.hessian, ridges)
    else:
        V, mean = yield from _lanczos(fit, ridges)
    W = path.weights
    W[:] = np.c_[V, problem.null[-1] - V @ mean] if design.intercept else V
    path.steps[:] = 1
    yield from fit.finish(path)


def _spectral(problem: LinearProblem, H: Array, ridges: Array) -> tuple[Array, Array]:
    d = problem.design.p - problem.design.intercept
    mean = H[-1, :d] / H[-1, -1] if problem.design.intercept else np.zeros(d)
    values, vectors = _spectrum(H[:d, :d] - H[-1, -1] * np.outer(mean, mean))
    return (-problem.null_gradient[:d] @ vectors / (values + ridges)) @ vectors.T, mean


def _lanczos(fit: Descent, ridges: Array) -> Generator[Array, Array, tuple[Array, Array]]:
    """In the span of g, Hg, H²g, …, where H is tridiagonal. No ridge changes that span."""
    problem, design = fit.problem, fit.problem.design
    d, g = design.p - design.intercept, problem.null_gradient
    length = residual = float(np.linalg.norm(g[:d]))
    mean = design.sums[:d] / design.mass * design.intercept
    if not length:
        return np.zeros((len(ridges), d)), mean
    # H v is a difference of gradients, which keeps its digits if v is as large as the weights.
    reach = np.sqrt(problem.null_loss) / design.unit
    basis = np.empty((min(d, design.n, _MAX_STEPS, MAX_NUMBERS // d + 1), d))
    diagonal, beside, pivot, v = [], [0.0], 1.0, g[:d] / length
    for j in range(len(basis)):
        basis[j] = v
        moved = problem.null + reach * np.r_[v, -mean @ v][: design.p]
        v = ((yield moved) - g)[:d] / reach
        diagonal.append(v @ basis[j])
        v -= diagonal[j] * basis[j] + beside[j] * basis[max(j - 1, 0)]
        v -= basis[: j + 1] @ v @ basis[: j + 1]
        beside.append(float(np.linalg.norm(v)))
        # The gradient that is left at the last λ, by the recurrence of conjugate gradients.
        pivot = diagonal[j] + ridges[-1, 0] - beside[j] ** 2 / pivot
        residual *= beside[-1] / pivot
        if not residual > 0.9 * fit.tol * problem.gradient_scale:
            break
        v /= beside[-1]
    values, vectors = _spectrum(np.diag(diagonal) + np.diag(beside[1:-1], -1))
    return (-length * vectors[0] / (values + ridges)) @ vectors.T @ basis[: j + 1], mean


def _spectrum(matrix: Array) -> tuple[Array, Array]:
    """Without the eigenvalues that are zero but for rounding."""
    values, vectors = np.linalg.eigh(matrix)
    keep = values > 1e-14 * values.max(initial=0.0)
    return values[keep], vectors[:, keep]
