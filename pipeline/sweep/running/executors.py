"""Where jobs run."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pipeline.errors import UserError
from pipeline.sweep.spec import Cluster
from pipeline.sweep.task import Runner


def inline(resident: Any) -> Runner:
    """In this thread, where Ctrl-C reaches it."""
    return lambda jobs: ((id, job(resident)) for id, job in jobs.items())


@contextmanager
def open_runner(
    cluster: Cluster | None, own_code: Sequence[Path], warn: Callable[[str], None]
) -> Iterator[Callable[[Any], Runner]]:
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
