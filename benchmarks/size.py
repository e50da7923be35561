"""The default sweep, with report and MLflow, on large files."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from benchmarks.measure import ETASWEEP, Command, duration, row, table, watched
from benchmarks.tables import regression
from pipeline import api


def dense(n, d, suffix, path):
    X, y = regression(n, d, informative=min(d, 30))
    frame, path = pd.DataFrame(X).add_prefix("x").assign(label=y), path.with_suffix(suffix)
    if suffix == ".csv":
        frame.to_csv(path, index=False, float_format="%.7g")
    else:
        frame.to_parquet(path)
    return path, X.size


def scattered(n, d, path):
    rng = np.random.default_rng(0)
    X = sparse.random_array((n, d), density=0.001, rng=rng, format="csr")
    y = X @ rng.standard_normal(d) + rng.standard_normal(n)
    dump_svmlight_file(X, y, str(path), zero_based=False)
    return path, X.nnz


def size():
    table("table", "time", "trials", "winner", "peak MB", "limit MB")
    for name, write, *shape in (
        ("100,000 × 100, Parquet", dense, 100_000, 100, ".parquet"),
        ("1,000,000 × 100, Parquet", dense, 1_000_000, 100, ".parquet"),
        ("1,000,000 × 100, CSV", dense, 1_000_000, 100, ".csv"),
        ("200 × 20,000, CSV", dense, 200, 20_000, ".csv"),
        ("100,000 × 50,000, 0.1% filled, LIBSVM", scattered, 100_000, 50_000),
    ):
        with tempfile.TemporaryDirectory() as folder:
            path, numbers = write(*shape, Path(folder, "table"))
            command = Command(ETASWEEP, "run", f"data.path={path}", "data.target=label")
            cwd, seconds, peak = watched(command)
            results = api.load(output_dir=cwd / "outputs")
            limit = 3 * 8 * numbers / 1e6 + 1000
            outcome = results.best["outcome"]
            row(
                name, duration(seconds), len(results.trials), outcome, f"{peak:.0f}", f"{limit:.0f}"
            )
