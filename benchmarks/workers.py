"""One Dask worker against two, one thread each, and what a batch costs the driver."""

import tempfile
import time
from functools import partial

from benchmarks.measure import HEADER, compare, duration, row, side_by_side, table
from pipeline import api
from pipeline.sweep.running.cluster import local_cluster

HEAVY = (
    "data=synthetic data.source.rows=5000 data.source.features=40 data.source.classification=true "
    "eta=0.1/L..1/L:8 lambda=1e-4..1e-1:32 epochs=200 tol=0 zoom=none batch_trials=16 report=false"
)
LIGHT = "eta=0.1/L..1/L:8 lambda=1e-4..1e-1:200 epochs=100 zoom=none batch_trials=16 report=false"


def sweep(cluster, keys):
    with tempfile.TemporaryDirectory() as folder:
        where = "executor=dask", f"executor.address={cluster.scheduler_address}"
        return api.run(*keys.split(), *where, output_dir=folder).trials


def workers():
    with local_cluster(1) as single, local_cluster(2) as double:
        two, one = side_by_side(*(partial(sweep, c, HEAVY) for c in (double, single)), repeats=1)
        started = time.process_time()
        batches = sweep(double, LIGHT)["batch"].nunique()
        cost = (time.process_time() - started) / batches
    assert one.result["val_loss"].equals(two.result["val_loss"])
    table(*HEADER)
    compare("256 logistic trials on two workers", "one worker", two, one, 1.8)
    batch = one.median / one.result["batch"].nunique()
    table("such a batch on a worker", "a batch in the driver and scheduler", "workers fed")
    row(duration(batch), duration(cost), int(batch / cost))
