"""A damaged file of the record is computed again where it can be, and otherwise named."""

import os
import signal

import pytest

from pipeline import api
from pipeline.errors import UserError
from tests.end_to_end.command import assert_same_tables, in_process, running
from tests.tracking.processes import wait_until

SWEEP = "data=line eta=0.5/L,1/L lambda=0.1,1 batch_trials=1"


def cut(path):
    path.write_bytes(path.read_bytes()[:100])


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("trials.parquet", cut),
        ("curves.parquet", os.unlink),
        ("landscape.parquet", cut),
        ("model.json", cut),
        ("summary.json", cut),
        ("summary.json", lambda path: path.write_text('{"best": null}')),
    ],
)
def test_resume_computes_a_damaged_file_again(run, name, damage):
    folder = run(SWEEP).folder
    before = (folder / name).read_bytes()
    damage(folder / name)
    with pytest.raises(UserError, match=rf"{name} is missing or damaged.*etasweep resume"):
        api.load(folder).checked()
    with pytest.warns(UserWarning, match=rf"{name} is missing or damaged.*Computing it again"):
        api.resume(folder)
    assert (folder / name).read_bytes() == before


def test_a_damaged_batch_runs_again(run, tmp_path):
    class Stop(api.Observer):
        def progress(self, round, done, total):
            if done == 2:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(SWEEP, observer=Stop())
    cut(next(tmp_path.rglob("batches/00001/weights.parquet")))
    assert_same_tables(api.resume(output_dir=tmp_path / "outputs").folder, run(SWEEP))


def test_damage_is_not_a_rerun_that_differs(run, tmp_path):
    folder = run(SWEEP).folder
    cut(folder / "weights.parquet")
    assert "weights.parquet is missing or damaged" in in_process(tmp_path, "rerun", status=2).stderr
    (folder / "manifest.json").write_text('{"format_version": 2}')
    printed = in_process(tmp_path, "resume", folder, status=2).stderr
    assert "manifest.json is missing or damaged" in printed and "etasweep resume" not in printed


def test_files_of_the_wrong_shape_hide_no_sweep_and_stop_no_resume(run, tmp_path):
    before = run(SWEEP)
    folder = before.folder
    for name in ("summary.json", "tracking.json"):
        (folder / name).write_text("[]")
    assert "unreadable" in in_process(tmp_path, "list").stdout
    assert before.verdict.splitlines()[0] in in_process(tmp_path, "resume").stdout


def test_ctrl_c_on_a_local_cluster_ends_with_the_command_that_resumes(tmp_path):
    words = [
        "data=breast_cancer",
        "executor=dask",
        "batch_trials=1",
        "epochs=3000",
        "tracking=none",
    ]
    with running(tmp_path, "run", *words, process_group=0) as process:
        wait_until(lambda: any(tmp_path.glob("outputs/sweeps/*/batches/*")), 120, process)
        os.killpg(process.pid, signal.SIGINT)  # as a terminal does: the workers get it too
        printed = process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert "Traceback" not in printed
    assert "etasweep resume" in printed.splitlines()[-1]
