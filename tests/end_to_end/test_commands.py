"""The commands, as the README has a newcomer use them."""

import io
import json
import os
import pty
import re
import shlex
import shutil
import sqlite3
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

from pipeline import api
from pipeline.data.wording import number
from tests.end_to_end.command import etasweep, in_process, running, sweeps


def listing(folder):
    return {path.name for path in folder.iterdir()}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A folder with a table and one full sweep of it."""
    home, rng = tmp_path_factory.mktemp("home"), np.random.default_rng(0)
    table = pd.DataFrame(
        {"area": rng.uniform(50, 200, 200), "[b]town": rng.choice(["a", "b"], 200)}
    )
    table["price"] = 3 * table["area"] + 40 * (table["[b]town"] == "b") + rng.normal(0, 1, 200)
    table.assign(**{"[red]same": 1}).to_csv(home / "houses.csv", index=False)
    done = etasweep(home, "run", "-m", "data.path=houses.csv", "data.target=price", "name=first")
    (home / "printed.txt").write_text(done.stdout)
    return home


def test_run_leaves_the_record_and_prints_a_summary(home):
    (folder,) = sweeps(home)
    tables = {f"{name}.parquet" for name in ("trials", "curves", "weights")}
    assert {*tables, "summary.json", "manifest.json", "report.html"} <= listing(folder)
    assert listing(home) == {"houses.csv", "outputs", "printed.txt"}
    printed = (home / "printed.txt").read_text()
    for part in (
        api.load(folder).verdict,
        "On 40 unseen rows it predicts 'price' with a typical error of",
        "The best step size is",
        "diverged",
        "etasweep ui",
        "'[red]same'",
    ):
        assert part in printed
    assert f"Report: outputs/sweeps/{folder.name}/report.html" in printed


def test_predict_applies_the_winner_to_raw_rows(home, tmp_path):
    (tmp_path / "new.csv").write_text("[b]town;[red]same;area\nb;1;100,5\na;1;80\n")
    in_process(home, "predict", "first", tmp_path / "new.csv", "--out", tmp_path / "out.csv")
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "out.csv")["prediction"], [341.5, 240], atol=1
    )
    printed = in_process(home, "predict", tmp_path / "new.csv", "data.decimal=comma").stdout
    assert printed == (tmp_path / "out.csv").read_text()
    done = in_process(home, "predict", "houses.csv", "--out", "houses.csv", status=2)
    assert "overwrite" in done.stderr


def test_the_next_step_works_as_printed(home, tmp_path):
    shutil.copytree(home, tmp_path, dirs_exist_ok=True)
    (command,) = re.findall(r"^Next: .*`etasweep (.*)`", (home / "printed.txt").read_text(), re.M)
    in_process(tmp_path, *shlex.split(command))
    predicted = pd.read_csv(tmp_path / "predictions.csv")
    prices = pd.read_csv(home / "houses.csv")["price"]
    np.testing.assert_allclose(predicted["prediction"], prices, atol=5)  # the noise has a size of 1


def test_list_shows_the_winner(home):
    (folder,) = sweeps(home)
    best = json.loads((folder / "summary.json").read_text())["best"]
    assert f"λ {number(best['lambda'], 4)}" in in_process(home, "list").stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run eta=0.1,-1", "eta=-1"),
        ("run data.path=absent.csv data.target=y", "absent.csv"),
        ("run --config-dir absent", "does not exist"),
        ("run ~eta", "cannot be deleted"),
        ("run --cfg job penalty=l1,l2", "one config"),
        ("run --resolve", "--cfg"),
        ("rerun frist", "no sweep 'frist'"),
        ("rerun first eta=1", "frozen"),
        ("resume " + "0" * 32, "There is no run"),
        ("lst", "invalid choice"),
    ],
)
def test_a_mistake_exits_with_2_and_adds_no_sweep(home, words, message):
    assert message in in_process(home, *words.split(), status=2).stderr
    assert len(sweeps(home)) == 1


@pytest.mark.parametrize("words", ["--help", "list", "run eta=-1", "run etta=1", "run --cfg job"])
def test_quick_answers_import_nothing_slow(home, words):
    command = [sys.executable, "-X", "importtime", "-m", "pipeline", *words.split()]
    imported = subprocess.run(command, cwd=home, capture_output=True, text=True).stderr
    assert "pipeline.cli" in imported
    assert not any(name in imported for name in ("mlflow", "seaborn", "pandas", "numba", "sklearn"))


def test_hydras_own_flags_work(tmp_path):
    assert (
        "l1_ratio: 0.5" in etasweep(tmp_path, "run", "penalty=elastic_net", "--cfg", "job").stdout
    )
    assert "elastic_net, l1, l2" in in_process(tmp_path, "run", "--help").stdout
    assert not listing(tmp_path)


def test_output_is_utf_8_in_a_pipe_of_any_encoding(tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n" + "1,η\n2,η\n8,東\n9,東\n" * 10, encoding="utf-8")
    pipe = {"env": os.environ | {"PYTHONIOENCODING": "cp1252"}, "encoding": "utf-8"}
    words = "data.path=t.csv", "data.target=y", "eta=1", "lambda=0.01", "~tracking", "report=false"
    assert "η" in etasweep(tmp_path, "run", *words, **pipe).stdout
    assert "η 1," in etasweep(tmp_path, "list", **pipe).stdout
    assert "'東'" in etasweep(tmp_path, "rerun", "東", status=2, **pipe).stderr
    predicted = pd.read_csv(io.StringIO(etasweep(tmp_path, "predict", "t.csv", **pipe).stdout))
    assert "".join(predicted["prediction"]) == "ηη東東" * 10


def test_a_terminal_gets_a_progress_bar(tmp_path):
    ours, theirs = pty.openpty()
    words = "run", "tracking=none", "report=false"
    with running(tmp_path, *words, stderr=theirs, env=os.environ | {"TERM": "xterm"}):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while more := os.read(ours, 4096):
                shown += more
    os.close(ours)
    assert "━" in shown.decode()


def test_an_absurd_step_stores_only_ordinary_numbers(tmp_path):
    results = api.run("eta=1e300,1e100", "lambda=1", report=False, output_dir=tmp_path)
    assert results.trials["diverged"].all()
    rows = sqlite3.connect(tmp_path / "mlflow.db").execute("SELECT key, value, is_nan FROM metrics")
    metrics = pd.DataFrame(rows, columns=["key", "value", "is_nan"])
    assert metrics["value"].abs().max() <= 1e300
    assert not metrics["is_nan"].any()
    assert metrics.loc[metrics["key"] == "diverged", "value"].tolist() == [1, 1]


def test_a_moved_output_folder_works_and_leaves_the_old_place_alone(home, tmp_path):
    moved = tmp_path / "new 100%41 place?"
    shutil.copytree(home / "outputs", moved)
    before = {path: path.stat().st_mtime_ns for path in home.rglob("*") if path.is_file()}
    (folder,) = sweeps(tmp_path, moved.name)
    (folder / "report.html").unlink()
    assert api.report(folder) == folder / "report.html"
    assert len(api.load(output_dir=moved).predict(home / "houses.csv")) == 200
    assert "bit for bit" in in_process(tmp_path, "rerun", folder, "report=false").stdout
    assert len(sweeps(tmp_path, moved.name)) == 2
    assert before == {path: path.stat().st_mtime_ns for path in home.rglob("*") if path.is_file()}
    assert listing(tmp_path) == {moved.name}


def test_a_run_id_alone_gives_the_report_and_the_rerun(home, tmp_path):
    shutil.copytree(home / "outputs", tmp_path / "outputs", ignore=shutil.ignore_patterns("sweeps"))
    original = api.load(output_dir=home / "outputs")
    run_id = json.loads((original.folder / "tracking.json").read_text())["run_id"]
    assert original.name in in_process(tmp_path, "report", run_id).stdout
    assert api.rerun(run_id, output_dir=tmp_path / "outputs", report=False).comparison.identical
    assert "comparisons" in in_process(tmp_path, "report", *sweeps(tmp_path)).stdout


def test_the_python_interface_leaves_global_state_alone(tmp_path):
    script = """
import logging, os, sys, matplotlib, numpy as np, pandas as pd
from pipeline import api
def state():
    return dict(os.environ), dict(matplotlib.rcParams), list(sys.path), os.getcwd(), \
        list(logging.root.handlers), np.geterr(), np.random.get_state()[1].tolist()
matplotlib.use("svg")
table = pd.DataFrame(np.random.default_rng(0).random((50, 3)), columns=["a", "b", "c"])
before = state()
results = api.run(data=table, target="c", eta=0.1, lam=[0.1, 1], data__scale="minmax")
assert state() == before and "mlflow" not in sys.modules and results.logged.complete
assert "The winner is trial" in results._repr_html_() and len(results.trials) == 2
assert api.rerun(data=table, report=False).comparison.identical
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_pythons_warnings_print_as_plain_lines(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import warnings\n"
        "warnings.warn('on import')\n"
        "def figure(record):\n"
        "    raise ValueError('no ink')\n"
    )
    words = "eta=0.1", "lambda=1", "epochs=5", "tracking=none", "figures=[mine.figure]"
    lines = etasweep(tmp_path, "run", *words).stderr.splitlines()
    assert [line for line in lines if "warn" in line.lower()] == [
        "Warning: on import",
        "Warning: The figure mine_figure could not be drawn: ValueError('no ink')",
    ]
