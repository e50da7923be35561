from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info

from pipeline.core.threads import parallel_map, serial_blas

pytestmark = pytest.mark.threaded


def blas_threads(_=None):
    return {found["num_threads"] for found in threadpool_info() if found["user_api"] == "blas"}


def test_the_blas_is_serial_until_the_last_thread_leaves_and_then_as_it_was():
    usual, first, second = blas_threads(), serial_blas(), serial_blas()
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        one.submit(first.__enter__).result()
        other.submit(second.__enter__).result()
        one.submit(first.__exit__, None, None, None).result()
        meanwhile = other.submit(blas_threads).result()
        other.submit(second.__exit__, None, None, None).result()
        after = [thread.submit(blas_threads).result() for thread in (one, other)]
    assert meanwhile == {1}
    assert after == [usual, usual] and blas_threads() == usual


def test_the_blas_is_serial_in_the_pool_too():
    with serial_blas():
        assert parallel_map(blas_threads, range(4)) == [{1}] * 4
