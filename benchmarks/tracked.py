"""Whole processes that run GD trials on diabetes and log them to a new SQLite store."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes

from benchmarks.measure import ETASWEEP, HEADER, Command, compare, row, side_by_side, table
from pipeline import api
from pipeline.data.splitting.splitters import Holdout, Rows

PEERS = Path(__file__).with_name("peers")
ETAS = [f"{eta:.4g}" for eta in np.geomspace(1e-3, 0.15, 25)]
FIXED = "epochs=1000 tol=0 validation=holdout data.test_fraction=0 zoom=none report=false"


def lambdas(count):
    return [f"{lam:.4g}" for lam in np.geomspace(1e-4, 1, count)]


def ours(count):
    grid = f"eta={','.join(ETAS)}", f"lambda={','.join(lambdas(count // len(ETAS)))}"
    return Command(ETASWEEP, "run", *grid, *FIXED.split())


def peer(*words):
    command, rows = Command(sys.executable, *words), Rows(*load_diabetes(return_X_y=True))
    training = Holdout(0.2).partition(rows, False, seed=0).blocks[0]
    np.save(command.scratch / "held_out.npy", ~np.isin(np.arange(len(rows.y)), training))
    return command


def tracked():
    etas, lams = ",".join(ETAS), lambdas(40)
    hydra_app = PEERS / "hydra_app.py", "-m"
    thousand, ten_thousand, script, hydra, one_job = side_by_side(
        ours(1000),
        ours(10_000),
        peer(PEERS / "script.py", etas, ",".join(lams)),
        peer(*hydra_app, f"+eta={etas}", f"+lam={','.join(lams[::10])}"),
        peer(*hydra_app, "+eta=0.1", "+lam=1"),
        repeats=1,
    )
    results = api.load(output_dir=thousand.result / "outputs")
    for side, trials in ((script, 1000), (hydra, 100)):
        losses = pd.read_csv(side.result / "losses.csv", names=["eta", "lambda", "theirs"])
        both = results.trials.merge(losses, on=["eta", "lambda"])
        assert len(both) == trials
        np.testing.assert_allclose(both["val_loss"], both["theirs"], rtol=1e-9)

    def scaled(seconds):  # Hydra's start counts once
        return one_job.median + (seconds - one_job.median) * 999 / 99

    hydra.first, hydra.times = scaled(hydra.first), [*map(scaled, hydra.times)]
    table(*HEADER)
    compare("1,000 tracked trials", "`hydra -m`, scaled from 100", thousand, hydra, 100)
    compare("1,000 tracked trials", "one script", thousand, script, 8)
    table("job", "time", "times that of 1,000", "peak MB")
    growth = ten_thousand.median / thousand.median
    row(
        "10,000 tracked trials",
        f"{ten_thousand.median:.3g} s",
        f"{growth:.2g}",
        f"{ten_thousand.peak:.0f}",
    )
