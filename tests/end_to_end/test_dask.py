import subprocess
import time
from contextlib import ExitStack

import pytest
from distributed import Client

from pipeline import api
from pipeline.errors import UserError
from tests.end_to_end.command import assert_same_tables, running
from tests.tracking.server import free_port

SWEEP = "data=breast_cancer eta=1/L..10/L epochs=300 batch_trials=1 zoom.rounds=1"


def test_a_local_cluster_gives_the_local_result(run):
    keys = "experiment=overview solver=gd,sgd epochs=20 zoom=none"
    assert_same_tables(run(f"{keys} executor=dask executor.workers=2").folder, run(keys))


def test_a_sweep_survives_the_death_of_one_of_two_workers(run, tmp_path):
    port, elsewhere = free_port(), tmp_path / "workers"
    elsewhere.mkdir()
    address = f"tcp://127.0.0.1:{port}"
    local = "--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"
    quiet = {"program": "dask", "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with ExitStack() as stack:
        stack.enter_context(running(elsewhere, "scheduler", f"--port={port}", *local, **quiet))
        words = "worker", address, "--nthreads=1", "--no-nanny", *local
        workers = [stack.enter_context(running(elsewhere, *words, **quiet)) for _ in range(2)]
        client = stack.enter_context(Client(address, timeout=60, set_as_default=False))
        client.wait_for_workers(2, timeout=60)

        class Killer(api.Observer):
            def progress(self, round, done, total):
                if done == 3:
                    assert all(client.processing().values())
                    workers[0].kill()

        results = run(f"{SWEEP} executor=dask executor.address={address}", observer=Killer())
        assert workers[0].poll() is not None
        plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
        assert not any("etasweep" in name for names in plugins.values() for name in names)
    assert_same_tables(results.folder, run(SWEEP))
    assert not list(elsewhere.iterdir())


def test_a_scheduler_that_is_not_there_is_named_before_any_sweep_exists(run, tmp_path):
    started = time.monotonic()
    with pytest.raises(UserError, match="No Dask scheduler answers"):
        run(f"executor=dask executor.address=tcp://127.0.0.1:{free_port()}")
    assert time.monotonic() - started < 30
    assert not (tmp_path / "outputs").exists()
