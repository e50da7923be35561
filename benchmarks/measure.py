"""Times two sides in turn, and prints what it found as a row of a Markdown table."""

import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

ETASWEEP = str(Path(sys.executable).with_name("etasweep"))
_SCRATCH = tempfile.TemporaryDirectory()
HEADER = ["job", "peer", "ours", "theirs", "ratio (spread)", "target", "first call", "peak MB"]


@dataclass
class Side:
    """`first` includes compiling, or for a process a start with empty caches."""

    result: object
    first: float
    peak: float
    times: list

    @property
    def median(self):
        return statistics.median(self.times)


@dataclass
class SelfTimed:
    """What a call returns if only a part of it counts."""

    result: object
    seconds: float


def timed(call):
    started = time.perf_counter()
    result = call()
    if isinstance(result, SelfTimed):
        return result.result, result.seconds
    return result, time.perf_counter() - started


def _resident():
    """Of this process and all its children, in MB.

    A child that is being started still shows its parent's memory, which counts once.
    """
    by_size = {}
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with suppress(psutil.Error):
            memory = process.memory_info()
            by_size[memory.vms] = memory.rss
    return sum(by_size.values()) / 1e6


def watched(call):
    """The result, the seconds, and the most memory that the call and its processes added."""
    samples, done = [_resident()], threading.Event()

    def sample():
        cost = 0.0
        while not done.wait(max(0.02, 30 * cost)):  # or it would take a core from the call
            resident, cost = timed(_resident)
            samples.append(resident)

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        result, seconds = timed(call)
    finally:
        done.set()
        thread.join()
    return result, seconds, max(*samples, _resident()) - samples[0]


def side_by_side(*calls, repeats=5):
    sides = [Side(*watched(call), times=[]) for call in calls]
    for _ in range(repeats):
        for side, call in zip(sides, calls, strict=True):
            time.sleep(0.15)  # the other side's idle threads spin for a while
            side.times.append(timed(call)[1])
    return sides


def beside_the_fastest(ours, peers, repeats=3):
    """Our side, and the name and side of the fastest peer. Those far behind drop out early."""
    trials = {name: timed(call)[1] for name, call in peers.items()}
    # A first call may have compiled something or started workers.
    least = min(trials.values())
    trials |= {name: timed(peers[name])[1] for name, t in trials.items() if least < t < 5}
    least = min(trials.values())
    print(*(f"{name}: {duration(t)}" for name, t in trials.items()), sep="; ", file=sys.stderr)
    close = [name for name, seconds in trials.items() if seconds < 1.2 * least]
    mine, *others = side_by_side(ours, *map(peers.get, close), repeats=repeats)
    return mine, *min(zip(close, others, strict=True), key=lambda pair: pair[1].median)


class Command:
    """A whole process in a new folder each time. Its caches start empty and then stay."""

    def __init__(self, *words, cwd=None):
        self.words, self.cwd = [*map(str, words)], cwd
        self.scratch = Path(tempfile.mkdtemp(dir=_SCRATCH.name))
        caches = dict.fromkeys(["XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], f"{self.scratch}/cache")
        self.env = os.environ | caches

    def __call__(self, status=0):
        cwd = Path(self.cwd or tempfile.mkdtemp(dir=self.scratch))
        done = subprocess.run(self.words, cwd=cwd, env=self.env, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return cwd


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def compare(job, peer, ours, theirs, target, *more):
    """The ratio is their time over ours, so more is better."""
    ratios = [b / a for a, b in zip(ours.times, theirs.times, strict=True)]
    ratio = theirs.median / ours.median
    row(
        job,
        peer,
        duration(ours.median),
        duration(theirs.median),
        f"**{ratio:.3g}** ({min(ratios):.3g}–{max(ratios):.3g})",
        f"{target:g}" + ("" if ratio >= target else ", missed"),
        f"{duration(ours.first)} / {duration(theirs.first)}",
        f"{ours.peak:.0f} / {theirs.peak:.0f}",
        *more,
    )
