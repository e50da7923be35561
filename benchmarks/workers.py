"""One Dask worker against two, one thread each, and what a batch costs the driver."""

import tempfile
import time
from functools import partial

import numpy as np
from distributed import LocalCluster

from benchmarks.measure import HEADER, compare, duration, row, side_by_side, table
from pipeline import api

HEAVY = (
    "data=synthetic data.source.rows=5000 data.source.features=40 data.source.classification=true "
    "eta=0.1/L..1/L:8 lambda=1e-4..1e-1:32 epochs=200 tol=0 zoom=none batch_trials=16 report=false"
)


def workers():
    driver = []

    def sweep(cluster):
        with tempfile.TemporaryDirectory() as folder:
            started = time.process_time()
            where = "executor=dask", f"executor.address={cluster.scheduler_address}"
            trials = api.run(*HEAVY.split(), *where, output_dir=folder).trials
            driver.append((time.process_time() - started) / trials["batch"].nunique())
            return trials

    local = partial(
        LocalCluster,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )
    with local(n_workers=1) as single, local(n_workers=2) as double:
        two, one = side_by_side(partial(sweep, double), partial(sweep, single), repeats=3)
    assert one.result["val_loss"].equals(two.result["val_loss"])
    table(*HEADER)
    compare("256 logistic trials on two workers", "one worker", two, one, 1.8)
    cost, batch = np.median(driver), one.median / one.result["batch"].nunique()
    table("a batch on a worker", "its CPU time in the driver and scheduler", "workers fed")
    row(duration(batch), duration(cost), int(batch / cost))
