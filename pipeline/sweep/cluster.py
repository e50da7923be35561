"""Batches on Dask. Workers get the data once, over the network, and write nothing."""

import logging
import sys
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle
import dask
from distributed import Client, KilledWorker, LocalCluster, WorkerPlugin, get_worker
from distributed.client import ClosedClientError

from pipeline.core.threads import thread_count
from pipeline.errors import UserError
from pipeline.sweep.spec import Cluster

Task = Callable[[Any], Any]

# Dask's default makes the C library return memory to the system after every step of a solver.
_TRIM = "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_"


class _Resident(WorkerPlugin):
    """Holds a task and its data on every worker. Unlike scattered data, it reaches late joiners."""

    def __init__(self, task: Task) -> None:
        self.task = task


def _call_resident(name: str, argument: Any) -> Any:
    resident: Any = get_worker().plugins[name]
    return resident.task(argument)


@contextmanager
def on_dask(
    cluster: Cluster, own_code: Sequence[Path], warn: Callable[[str], None]
) -> Iterator[tuple[Executor, Callable[[Task], Task]]]:
    """An executor, and a function that settles a task on the workers and gives a light stand-in."""
    with ExitStack() as stack:
        for module in list(sys.modules.values()):
            if getattr(module, "__dict__", {}).get("__file__") in [str(f) for f in own_code]:
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        address = cluster.address or stack.enter_context(
            local_cluster(cluster.workers or thread_count())
        )
        try:
            client = stack.enter_context(Client(address, timeout=10, set_as_default=False))
        except (OSError, ValueError) as error:
            raise UserError(
                f"No Dask scheduler answers at executor.address={cluster.address}. "
                "Start one with `dask scheduler`, or leave the address out."
            ) from error

        def evict(name: str) -> None:
            with suppress(OSError):  # a scheduler that has gone holds nothing to free
                if client.status == "running":
                    client.unregister_worker_plugin(name)

        def settle(task: Task) -> Task:
            name = f"etasweep-{uuid.uuid4().hex}"
            client.register_plugin(_Resident(task), name=name)
            stack.callback(evict, name)
            return partial(_call_resident, name)

        if not client.nthreads():
            warn(f"The scheduler at {cluster.address} has no workers yet. Waiting for one.")
        try:
            yield client.get_executor(pure=False), settle
        except (CancelledError, KilledWorker, ClosedClientError) as error:
            raise UserError(
                f"The Dask cluster lost its scheduler, or a batch killed its workers ({error!r}). "
                "Finished batches are intact. Resume with a working cluster, or executor=local."
            ) from error


def local_cluster(workers: int) -> LocalCluster:
    """On loopback only: by default the dashboard listens on every interface."""
    with dask.config.set({_TRIM: None}):
        return LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.ERROR,
        )
