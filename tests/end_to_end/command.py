"""The installed command, in real processes or in this one."""

import subprocess
import sys
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from io import BytesIO, TextIOWrapper
from pathlib import Path

import pandas as pd

from pipeline.cli import main
from pipeline.results.record import read_record

BIN = Path(sys.executable).parent
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def etasweep(cwd, *words, status=0, **keys):
    done = subprocess.run(
        [BIN / "etasweep", *map(str, words)], cwd=cwd, timeout=200, **PIPES, **keys
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def in_process(cwd, *words, status=0):
    """The same without a second for the imports, where the process itself is not under test."""
    out, err = (TextIOWrapper(BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with chdir(cwd), redirect_stdout(out), redirect_stderr(err):
        try:
            code = main(list(map(str, words)))
        except SystemExit as stop:
            code = stop.code
    done = subprocess.CompletedProcess(
        words, code, *(stream.buffer.getvalue().decode() for stream in (out, err))
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


@contextmanager
def running(cwd, *words, program="etasweep", **keys):
    with subprocess.Popen([BIN / program, *map(str, words)], cwd=cwd, **(PIPES | keys)) as process:
        try:
            yield process
        finally:
            process.kill()


def sweeps(cwd, output_dir="outputs"):
    return sorted((cwd / output_dir / "sweeps").glob("[!.]*"), key=lambda f: f.name)


def assert_same_tables(folder, expected):
    found = read_record(folder)
    for name in ("trials", "curves", "weights"):
        pd.testing.assert_frame_equal(
            getattr(found, name), getattr(expected, name), check_exact=True
        )
