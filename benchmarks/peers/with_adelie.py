"""Fits adelie to the arrays that outside.py wrote in the working folder, and times the fit."""

import sys
import time
from pathlib import Path

import adelie as ad
import numpy as np
from scipy import sparse

keys = dict(zip(sys.argv[1::2], map(float, sys.argv[2::2]), strict=True))
shape = int(keys["n"]), int(keys["d"])
common = {"n_threads": int(keys["threads"]), "progress_bar": False}


def tuned(X, y):
    """The columns are all of one size already, so it is spared the scaling."""
    X = ad.matrix.sparse(X, n_threads=common["n_threads"]) if sparse.issparse(X) else X
    glm = (ad.glm.binomial if keys["classes"] else ad.glm.gaussian)(y)
    options = common | {"alpha": keys["l1_ratio"]}
    count = int(keys["count"])
    cv = ad.cv_grpnet(X, glm, min_ratio=keys["depth"], lmda_path_size=count, seed=0, **options)
    state = ad.grpnet(X, glm, lmda_path=cv.lmdas[: cv.best_idx + 1], early_exit=False, **options)
    return np.r_[state.intercepts[-1], state.betas[-1].toarray()[0]]


X, y = np.fromfile("X"), np.fromfile("y")
if Path("indptr").exists():
    index = (np.fromfile(name).astype(np.int32) for name in ("indices", "indptr"))
    X = sparse.csc_matrix((X, *index), shape)
else:
    X = X.reshape(shape, order="F")
tuned(np.random.default_rng(0).standard_normal((5, 100)).T, np.arange(100.0) % 2)
started = time.perf_counter()
weights = tuned(X, y)
np.r_[time.perf_counter() - started, weights].tofile("answer")
