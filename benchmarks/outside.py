"""The optional peers, which run in processes of their own and say how long their fit took."""

import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks.measure import SelfTimed

_PEERS = Path(__file__).with_name("peers")


@cache
def installed():
    """The command of each that is installed."""
    found = {}
    probe = ["Rscript", "-e", "library(glmnet)"]
    if shutil.which("Rscript") and not subprocess.run(probe, capture_output=True).returncode:
        found["glmnet"] = ["Rscript", _PEERS / "glmnet.R"]
    else:
        print("Skipping glmnet: install R's glmnet and doMC (r-cran-glmnet, r-cran-domc).")
    if python := os.environ.get("ADELIE_PYTHON"):
        found["adelie"] = [python, _PEERS / "with_adelie.py"]
    else:
        print("Skipping adelie: set ADELIE_PYTHON to the python of an environment that has it.")
    return found


def fit(name, X, y, **keys):
    """The tuned intercept and weights."""
    arrays = {"y": y}
    if sparse.issparse(X):
        X = X.tocsc()
        arrays |= {"X": X.data, "indices": X.indices, "indptr": X.indptr}
    else:
        arrays["X"] = X.ravel(order="F")
    keys |= {"n": X.shape[0], "d": X.shape[1]}
    words = [str(word) for key, value in keys.items() for word in (key, float(value))]
    with tempfile.TemporaryDirectory() as folder:
        for file, array in arrays.items():
            np.asarray(array, dtype=float).tofile(Path(folder, file))
        command = [*installed()[name], *words]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert not done.returncode, done.stderr
        answer = np.fromfile(Path(folder, "answer"))
    return SelfTimed(answer[1:], answer[0])
