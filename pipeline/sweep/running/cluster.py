"""Batches on Dask. Workers get the data once, over the network, and need no shared disk."""

import logging
import sys
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, as_completed
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import cloudpickle
import dask
from distributed import Client, KilledWorker, LocalCluster, WorkerPlugin, get_worker
from distributed.client import ClosedClientError

from pipeline.core.threads import thread_count
from pipeline.errors import UserError
from pipeline.results.tables import Tables
from pipeline.sweep.spec import Cluster
from pipeline.sweep.task import Job, Runner

# Dask's default makes the C library return memory to the system after every step of a solver.
_TRIM = "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_"
# A terminal sends it to the workers too. They are ended by the driver, without a traceback.
_IGNORE_CTRL_C = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"


class _Resident(WorkerPlugin):
    """Holds what jobs share on every worker. Unlike scattered data, it reaches late joiners."""

    def __init__(self, shared: Any) -> None:
        self.shared = shared


class _ByValue:
    """Arrives as what it holds, with the user's modules in it. Dask would only name those."""

    def __init__(self, content: Any) -> None:
        self._pickled = cloudpickle.dumps(content)

    def __reduce__(self) -> tuple[Any, ...]:
        return cloudpickle.loads, (self._pickled,)


def _run_resident(name: str, job: Job) -> Tables:
    resident: Any = get_worker().plugins[name]
    return job(resident.shared)


@contextmanager
def _interruptible() -> Iterator[None]:
    """Ctrl-C may land inside Dask, whose clean-up then fails in any way."""
    try:
        yield
    except Exception as error:
        cause: BaseException | None = error
        while cause := cause and cause.__context__:
            if isinstance(cause, KeyboardInterrupt):
                raise cause from None
        raise


@contextmanager
def on_dask(
    cluster: Cluster, own_code: Sequence[Path], warn: Callable[[str], None]
) -> Iterator[Callable[[Any], Runner]]:
    """Yields a function that settles a task's `resident` on the workers."""
    with _interruptible(), ExitStack() as stack:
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

        def packed(content: Any) -> Any:
            return _ByValue(content) if own_code else content

        def evict(name: str) -> None:
            with suppress(OSError):  # a scheduler that has gone holds nothing to free
                if client.status == "running":
                    client.unregister_worker_plugin(name)

        def settle(shared: Any) -> Runner:
            name, executor = f"etasweep-{uuid.uuid4().hex}", client.get_executor(pure=False)
            client.register_plugin(_Resident(packed(shared)), name=name)
            stack.callback(evict, name)

            def run(jobs: Mapping[int, Job]) -> Iterator[tuple[int, Tables]]:
                running = {
                    executor.submit(_run_resident, name, packed(j)): id for id, j in jobs.items()
                }
                return ((running[future], future.result()) for future in as_completed(running))

            return run

        if not client.nthreads():
            warn(f"The scheduler at {cluster.address} has no workers yet. Waiting for one.")
        try:
            yield settle
        except (CancelledError, KilledWorker, ClosedClientError) as error:
            raise UserError(
                f"The Dask cluster lost its scheduler, or a batch killed its workers ({error!r}). "
                "Finished batches are intact. Resume with a working cluster, or executor=local."
            ) from error


def local_cluster(workers: int) -> LocalCluster:
    """On loopback only: by default the dashboard listens on every interface."""
    # A daemon may start no processes, as a training loop's data loader does.
    with dask.config.set({_TRIM: None, "distributed.worker.daemon": False}):
        return LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            preload=[_IGNORE_CTRL_C],
            # A batch's errors reach the driver. A worker's own are of a scheduler that is closing.
            silence_logs=logging.CRITICAL,
        )
