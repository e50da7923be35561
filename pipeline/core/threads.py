"""Threads that split work in a fixed way, so that their number never changes a result."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import numpy as np
from threadpoolctl import LibController, ThreadpoolController

THREAD_WORK = 1_000_000  # multiplications that pay for waking a thread
_NAME = "etasweep-pool"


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
    return ThreadPoolExecutor(thread_count(), _NAME, initializer=_limit_this_thread)


def blas_description() -> str:
    """NumPy's BLAS and the CPU kernels that it chose."""
    own = [library for library in _blas().info() if "numpy" in library["filepath"]]
    keys = ("internal_api", "version", "architecture")
    return " ".join(str(found.get(key)) for found in own or _blas().info()[:1] for key in keys)


def _is_per_thread(library: LibController) -> bool:
    """Whether each thread has a limit of its own in this BLAS, and not the process as a whole."""
    return library.internal_api == "mkl" or getattr(library, "threading_layer", "") == "openmp"


def _limit_this_thread() -> list[tuple[LibController, int]]:
    """Returns the limits that it replaced."""
    before = [(own, own.num_threads) for own in filter(_is_per_thread, _blas().lib_controllers)]
    for library, _ in before:
        library.set_num_threads(1)
    return before


class _ProcessLimit:
    """Threads come and go in any order, so only the last to leave restores the limits."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._before: dict[str, tuple[LibController, int]] = {}  # by the library's file

    def __enter__(self) -> None:
        with self._lock:
            thread_count()  # is cached, and must be read before any limit
            for library in _blas().lib_controllers:
                if not _is_per_thread(library) and (threads := library.num_threads) != 1:
                    self._before.setdefault(library.filepath, (library, threads))
                    self._set(library, 1)
            self._holders += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._holders -= 1
            while self._before and not self._holders:
                self._set(*self._before.popitem()[1])

    @staticmethod
    def _set(library: LibController, threads: int) -> None:
        library.set_num_threads(threads)
        # threadpoolctl now ignores all other threads, until this one leaves a block of its own.
        with _blas().limit():
            pass


_PROCESS_LIMIT = _ProcessLimit()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep the BLAS on one thread: how it splits a sum depends on how many it has."""
    with _PROCESS_LIMIT:
        before = _limit_this_thread()
        try:
            yield
        finally:
            for library, threads in before:
                library.set_num_threads(threads)


def parallel_map[T, R](work: Callable[[T], R], items: Sequence[T], pays: bool = True) -> list[R]:
    # Within the pool, waiting for the pool would never end.
    nested = threading.current_thread().name.startswith(_NAME)
    if not pays or len(items) < 2 or thread_count() < 2 or nested:
        return [work(item) for item in items]
    errors = np.geterr()

    def guarded(item: T) -> R:
        with np.errstate(**errors):
            return work(item)

    return list(_pool(os.getpid()).map(guarded, items))


def in_shares[T, R](
    work: Callable[[list[T]], R], items: list[T], cost: float, most: int = 2
) -> list[R]:
    """Deals the items into as many shares as their `cost` in multiplications pays for."""
    count = int(min(most, len(items), 1 + cost // (4 * THREAD_WORK)))
    return parallel_map(work, [items[i::count] for i in range(count)])
