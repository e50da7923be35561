"""`python -m benchmarks [JOB ...]` runs the named jobs, or all of them."""

import argparse
import os
import tempfile
import time
from importlib import import_module

JOBS = {
    "tracked": "tracked",
    "waits": "waits",
    "step_sizes": "step_sizes",
    "steps": "solvers",
    "numbers": "tuning",
    "classes": "tuning",
    "other_shapes": "tuning",
    "sparse": "tuning",
    "counts": "tuning",
    "growth": "tuning",
    "real": "real",
    "expansions": "expansions",
    "expansion_search": "expansions",
    "splits": "splits",
    "function_steps": "functions",
    "function_sweep": "functions",
    "loops": "loops",
    "loop_overhead": "loops",
    "workers": "workers",
    "size": "size",
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(JOBS))
    jobs = parser.parse_args().jobs or JOBS
    if unknown := set(jobs) - set(JOBS):
        parser.error(f"unknown jobs: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as empty:
        os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "NUMBA_CACHE_DIR": empty}
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        for job in jobs:
            started = time.perf_counter()
            getattr(import_module(f"benchmarks.{JOBS[job]}"), job)()
            print(f"\n`{job}` took {time.perf_counter() - started:.0f} s.", flush=True)
