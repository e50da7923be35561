"""A quadratic loss and penalty: one decomposition serves every λ."""

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.exact.descent import Descent, Path, Walk

_FEW = 4  # values of λ for which a Cholesky factor each is cheaper


def walk(fit: Descent, path: Path, start: Array | None) -> Walk:
    problem, design = fit.problem, fit.problem.design
    if len(path.lams) <= _FEW or not problem.decomposable:
        yield from fit.walk(path, start)
        return
    ridges = fit.penalty.curvature * path.lams[:, None]
    W = path.weights
    W[:], path.steps[:] = _solutions(fit, ridges), 1
    slopes = (fit.quadratic or problem.by_rows).gradient(W) + ridges * design.mask * W
    path.certificate[:] = np.linalg.norm(slopes, axis=1) / problem.gradient_scale
    # Columns of very different sizes cost the small eigenvalues their digits.
    for i in np.flatnonzero(~(path.certificate <= fit.tol)):
        yield from fit.move(W[i].copy())
        path.certificate[i] = yield from fit.settle(path.lams[i])
        W[i] = fit.w


def _solutions(fit: Descent, ridges: Array) -> Array:
    """w = −(H + ridge)⁻¹ g at the null model, for columns centred on the intercept."""
    problem, design = fit.problem, fit.problem.design
    d, g = design.p - design.intercept, problem.null_gradient
    if fit.quadratic:
        H = fit.quadratic.hessian
        mean = H[-1, :d] / H[-1, -1] if design.intercept else np.zeros(d)
        values, vectors = _spectrum(H[:d, :d] - H[-1, -1] * np.outer(mean, mean))
        W = (-g[:d] @ vectors / (values + ridges)) @ vectors.T
    else:
        X = design.written_out()[:, :d]
        mean = X.mean(axis=0) * design.intercept
        X = X - mean
        values, vectors = _spectrum(X @ X.T)
        along = (problem.y - problem.null[-1]) @ vectors
        W = (along / (values + ridges * design.n / problem.loss.curvature)) @ vectors.T @ X
    return np.c_[W, problem.null[-1] - W @ mean] if design.intercept else W


def _spectrum(matrix: Array) -> tuple[Array, Array]:
    """Without the eigenvalues that are zero but for rounding."""
    values, vectors = np.linalg.eigh(matrix)
    keep = values > 1e-14 * values.max(initial=0.0)
    return values[keep], vectors[:, keep]
