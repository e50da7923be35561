"""The default sweep, with report and MLflow, on large files."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv
from sklearn.datasets import dump_svmlight_file

from benchmarks.measure import ETASWEEP, Command, duration, row, table, watched
from benchmarks.tables import regression, scattered
from pipeline import api


def dense(n, d, suffix, path, counts=False):
    X, y = regression(n, d, informative=min(d, 30))
    y = np.clip(y + 4.5, 0, 9).round() if counts else y
    frame, path = pd.DataFrame(X).add_prefix("x").assign(label=y), path.with_suffix(suffix)
    if suffix == ".csv":
        csv.write_csv(pa.Table.from_pandas(frame.astype("float32")), path)
    else:
        frame.to_parquet(path)
    return path, X.size


def libsvm(n, d, path):
    X, y = scattered(n, d)
    dump_svmlight_file(X, y, str(path), zero_based=False)
    return path, X.nnz


def size():
    table("table", "time", "trials", "winner", "peak MB", "limit MB")
    for name, write, *shape in (
        ("1,000,000 × 100, Parquet", dense, 1_000_000, 100, ".parquet"),
        ("1,000,000 × 100, CSV", dense, 1_000_000, 100, ".csv"),
        ("200 × 20,000, CSV", dense, 200, 20_000, ".csv"),
        ("100,000 × 50,000, 0.1% filled, LIBSVM", libsvm, 100_000, 50_000),
        ("100,000 × 100, `loss=softmax`", partial(dense, counts=True), 100_000, 100, ".parquet"),
        ("500,000 × 100, `loss=poisson`", partial(dense, counts=True), 500_000, 100, ".parquet"),
        ("100,000 × 100, `data.expand=splines`", dense, 100_000, 100, ".parquet"),
        ("1,000,000 × 100, `data.expand=auto`", dense, 1_000_000, 100, ".parquet"),
    ):
        with tempfile.TemporaryDirectory() as folder:
            path, numbers = write(*shape, Path(folder, "table"))
            command = Command(
                ETASWEEP, "run", f"data.path={path}", "data.target=label", *name.split("`")[1::2]
            )
            cwd, seconds, peak = watched(command)
            results = api.load(output_dir=cwd / "outputs")
            limit = 3 * 8 * numbers / 1e6 + 1000
            outcome = results.best["outcome"]
            row(
                name, duration(seconds), len(results.trials), outcome, f"{peak:.0f}", f"{limit:.0f}"
            )
