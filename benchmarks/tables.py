"""Seeded tables."""

import numpy as np
from scipy import sparse


def regression(n, d, correlation=0.0, informative=None, noise=1.0):
    """Standardised columns, with `correlation` between neighbours."""
    rng = np.random.default_rng([n, d])
    X = rng.standard_normal((n, d))
    for j in range(1, d) if correlation else ():
        X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    X -= X.mean(axis=0)
    X /= X.std(axis=0)
    weights = np.zeros(d)
    weights[rng.choice(d, informative or d, replace=False)] = rng.standard_normal(informative or d)
    y = X @ weights * (2 / np.linalg.norm(weights)) + noise * rng.standard_normal(n)
    return X, y - y.mean()


def scattered(n, d):
    """One cell in a thousand is filled."""
    rng = np.random.default_rng(0)
    X = sparse.random_array((n, d), density=0.001, rng=rng, format="csr")
    return X, X @ rng.standard_normal(d) + rng.standard_normal(n)


def labelled(n, d, classes):
    X, rng = regression(n, d, correlation=0.5)[0], np.random.default_rng(0)
    scores = X @ rng.normal(0, 1.5 / d**0.5, (d, classes))
    return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
