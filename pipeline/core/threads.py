"""Threads that split work in a fixed way, so that their number never changes a result."""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache, cached_property
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")


THREAD_WORK = 1_000_000  # multiplications that pay for waking a thread
_NAME = "etasweep-pool"


class lazy(cached_property[R]):
    """Python 3.11's `cached_property` has one lock for all instances, so threads take turns."""

    def __init__(self, compute: Callable[[Any], R]) -> None:
        super().__init__(compute)
        self.lock = nullcontext()


def _blas() -> ThreadpoolController:
    return _loaded_blas("scipy.linalg" in sys.modules)


@cache
def _loaded_blas(with_scipys: bool) -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@cache
def thread_count() -> int:
    """As many as the BLAS would use, so `OMP_NUM_THREADS` limits them too."""
    return max((library["num_threads"] for library in _blas().info()), default=os.cpu_count() or 1)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool per process id: a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(thread_count(), thread_name_prefix=_NAME)


def blas_description() -> str:
    """NumPy's BLAS and the CPU kernels that it chose."""
    own = [library for library in _blas().info() if "numpy" in library["filepath"]]
    keys = ("internal_api", "version", "architecture")
    return " ".join(str(found.get(key)) for found in own or _blas().info()[:1] for key in keys)


def serial_blas() -> AbstractContextManager[Any]:
    """Keep the BLAS on one thread: how it splits a sum depends on how many it has."""
    thread_count()
    return _blas().limit(limits=1)


def parallel_map(work: Callable[[T], R], items: Sequence[T], pays: bool = True) -> list[R]:
    # Within the pool, waiting for the pool would never end.
    nested = threading.current_thread().name.startswith(_NAME)
    if not pays or len(items) < 2 or thread_count() < 2 or nested:
        return [work(item) for item in items]
    errors = np.geterr()

    def guarded(item: T) -> R:
        with np.errstate(**errors):
            return work(item)

    return list(_pool(os.getpid()).map(guarded, items))
