import subprocess
from contextlib import ExitStack

import pytest
from distributed import Client

from pipeline import api
from pipeline.errors import UserError
from tests.end_to_end.command import assert_same_tables, running
from tests.tracking.server import free_port

SWEEP = (
    "data=breast_cancer eta=1/L..10/L epochs=100 batch_trials=1 zoom.rounds=1 validation.folds=2"
)
OWN_CODE = """
from pipeline.core.losses.squared import Squared
class Mine(Squared): pass
def loss(w, X, y): return ((X @ w - y) ** 2).mean(), 2 * (X @ w - y) @ X / len(y)
def train(eta): return eta
"""


def test_a_local_cluster_gives_the_local_result(run):
    keys = "experiment=overview solver=gd,sgd epochs=20 zoom=none"
    assert_same_tables(run(f"{keys} executor=dask executor.workers=2").folder, run(keys))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A scheduler and two workers, started as docs/running.md says, in a folder of their own."""
    port, elsewhere = free_port(), tmp_path_factory.mktemp("workers")
    address = f"tcp://127.0.0.1:{port}"
    local = "--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"
    quiet = {"program": "dask", "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with ExitStack() as stack:
        commands = [
            ("scheduler", f"--port={port}"),
            *[("worker", address, "--nthreads=1", "--no-nanny")] * 2,
        ]
        processes = [stack.enter_context(running(elsewhere, *c, *local, **quiet)) for c in commands]
        with Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, *processes
    assert not list(elsewhere.iterdir())


def test_a_whole_search_on_a_cluster_gives_the_local_result(run, cluster):
    keys = "data=breast_cancer penalty=l1 solver=exact,gd batch_trials=10"
    assert_same_tables(run(f"{keys} executor=dask executor.address={cluster[0]}").folder, run(keys))


def test_own_code_runs_on_workers_that_lack_its_file(run, cluster, tmp_path, monkeypatch):
    (tmp_path / "my_code.py").write_text(OWN_CODE)
    monkeypatch.chdir(tmp_path)
    for keys in (
        "function=my_code.loss data=diabetes epochs=20 batch_trials=2",
        "loss=squared loss._target_=my_code.Mine solver=exact lambda=0.1,1",
    ):
        there = run(f"{keys} executor=dask executor.address={cluster[0]}")
        assert_same_tables(there.folder, run(keys))
    there = run(f"train=my_code.train eta=0.1,1 executor=dask executor.address={cluster[0]}")
    assert there.trials["score"].tolist() == [0.1, 1]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calm")
    return api.run(*SWEEP.split(), tracking="none", report=False, output_dir=folder)


class Killer(api.Observer):
    def __init__(self, process):
        self.process = process

    def progress(self, round, done, total):
        if done == 3:
            self.process.kill()


def test_a_sweep_survives_the_death_of_one_of_two_workers(run, cluster, undisturbed):
    address, _, worker, _ = cluster
    results = run(f"{SWEEP} executor=dask executor.address={address}", observer=Killer(worker))
    assert worker.poll() is not None
    assert_same_tables(results.folder, undisturbed)
    with Client(address, set_as_default=False) as client:
        (plugins,) = client.run(lambda dask_worker: list(dask_worker.plugins)).values()
    assert not any("etasweep" in name for name in plugins)


def test_a_sweep_that_loses_its_scheduler_says_so_and_resumes_locally(
    run, cluster, undisturbed, tmp_path
):
    """This ends the shared cluster, so it stands after the other tests that use it."""
    address, scheduler, *_ = cluster
    with pytest.raises(UserError, match="lost its scheduler"):
        run(f"{SWEEP} executor=dask executor.address={address}", observer=Killer(scheduler))
    resumed = api.resume(output_dir=tmp_path / "outputs", executor="local")
    assert_same_tables(resumed.folder, undisturbed)


def test_a_scheduler_that_is_not_there_is_named_before_any_sweep_exists(run, tmp_path, monkeypatch):
    def impatient(address, timeout, **keys):
        assert timeout < 30
        return Client(address, timeout=0.2, **keys)

    monkeypatch.setattr("pipeline.sweep.running.cluster.Client", impatient)
    with pytest.raises(UserError, match="No Dask scheduler answers"):
        run(f"executor=dask executor.address=tcp://127.0.0.1:{free_port()}")
    assert not (tmp_path / "outputs").exists()
