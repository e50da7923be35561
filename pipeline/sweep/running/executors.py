"""Where batches run."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pipeline.errors import UserError
from pipeline.results.record import Tables
from pipeline.sweep.running.batch import Batch, run_batch
from pipeline.sweep.running.workload import Workload
from pipeline.sweep.spec import Cluster

Runner = Callable[[Sequence[Batch]], Iterator[tuple[Batch, Tables]]]
"""Yields each batch with its tables, in any order."""


def inline(workloads: Sequence[Workload]) -> Runner:
    """In this thread, where Ctrl-C reaches it."""
    return lambda batches: ((batch, run_batch(workloads, batch)) for batch in batches)


@contextmanager
def open_runner(
    cluster: Cluster | None, own_code: Sequence[Path], warn: Callable[[str], None]
) -> Iterator[Callable[[Sequence[Workload]], Runner]]:
    """Reaches the cluster, if any, before the data is read. Yields a way to hand that over."""
    if cluster is None:
        yield inline
        return
    try:
        from pipeline.sweep.running.cluster import on_dask
    except ModuleNotFoundError as error:
        raise UserError(
            "executor=dask needs Dask. Install etasweep with its `dask` extra."
        ) from error
    with on_dask(cluster, own_code, warn) as settle:
        yield settle
