"""Real processes, in an environment like a user's."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).parents[2]

# Runs in every Python process, children too. It refuses and notes all but loopback.
_GUARD = """
import sys
from pathlib import Path

def guard(event, args):
    if event == "socket.getaddrinfo":
        host = args[0]
    elif event == "socket.connect" and isinstance(args[1], tuple):
        host = args[1][0]
    else:
        return
    with Path(__file__).with_name("hosts").open("a") as file:
        print(host, file=file)
    if host != "127.0.0.1":
        raise OSError("only loopback is allowed")

sys.addaudithook(guard)
"""


def start(code: str, *args: object, guard: Path | None = None, **env: object) -> subprocess.Popen:
    """Run code with `args` as paths. MLflow finds none of the signs of a test that mute it."""
    if guard:
        guard.mkdir()
        (guard / "sitecustomize.py").write_text(_GUARD)
    kept = ("PATH", "HOME", "XDG_CACHE_HOME", "TMPDIR")
    environment = {key: os.environ[key] for key in kept if key in os.environ}
    environment["PYTHONPATH"] = os.pathsep.join(str(path) for path in (guard, ROOT) if path)
    prelude = "import sys; from pathlib import Path; args = list(map(Path, sys.argv[1:]))\n"
    prelude += "import gc; gc.set_threshold(100_000)\n"  # as the command does
    return subprocess.Popen(
        [sys.executable, "-u", "-c", prelude + code, *map(str, args)],
        env=environment | {key: str(value) for key, value in env.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        process_group=0,
    )


def output(process: subprocess.Popen) -> str:
    text, _ = process.communicate(timeout=120)
    assert process.returncode == 0, text
    return text


def contacted(guard: Path) -> set[str]:
    hosts = guard / "hosts"
    return set(hosts.read_text().split()) if hosts.exists() else set()


def wait_until(
    condition: Callable[[], object], seconds: float = 60, process: subprocess.Popen | None = None
) -> None:
    """Fails early, with what it printed, if `process` ends first."""
    asked = time.monotonic()
    deadline = asked + seconds
    while not condition():
        cost = time.monotonic() - asked
        assert process is None or process.poll() is None, process.communicate()
        assert time.monotonic() < deadline, "timed out"
        # Asking a server without a pause would take a core from what is being waited for.
        time.sleep(min(max(0.003, 3 * cost), 0.05))
        asked = time.monotonic()


LOG_TO = """
from pipeline.results.record import read_record
from tests.tracking.sweeps import log
logged = log(read_record(args[0]), {uri!r}, {experiment!r})
"""
LOG = LOG_TO.format(uri=None, experiment="etasweep")
