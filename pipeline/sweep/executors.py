"""Where batches run."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from pipeline.errors import UserError
from pipeline.results.record import Tables
from pipeline.sweep.batch import Batch, run_batch
from pipeline.sweep.observer import Observer
from pipeline.sweep.spec import Sweep
from pipeline.sweep.workload import Workload


@dataclass(frozen=True)
class Runner:
    executor: Executor
    task: Callable[[Batch], Tables]
    in_flight: int
    """How many batches to submit ahead of their results."""


class _Inline(Executor):
    """Runs a task at once in this thread, where Ctrl-C reaches it."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(fn(*args, **kwargs))
        return future


def run_on(workloads: Sequence[Workload], batch: Batch) -> Tables:
    return run_batch(workloads[batch.workload], batch)


@contextmanager
def open_runner(
    sweep: Sweep, observer: Observer
) -> Iterator[Callable[[Sequence[Workload]], Runner]]:
    """Reaches the cluster, if any, before the data is read. Yields a way to hand that over."""
    if sweep.site.cluster is None:
        yield lambda workloads: Runner(_Inline(), partial(run_on, workloads), in_flight=1)
        return
    try:
        from pipeline.sweep.cluster import on_dask
    except ModuleNotFoundError as error:
        raise UserError(
            "executor=dask needs Dask. Install etasweep with its `dask` extra."
        ) from error
    with on_dask(sweep.site.cluster, sweep.own_code, observer.warn) as (executor, settle):
        yield lambda workloads: Runner(executor, settle(partial(run_on, workloads)), in_flight=1000)
