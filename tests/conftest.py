import gc
import os
import signal
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
from hypothesis import settings

from pipeline import api
from pipeline.core.threads import serial_blas

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.pop("MLFLOW_TRACKING_URI", None)
# Or each of the hundreds of processes that the tests start would compile our source again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
# A shell's background job ignores Ctrl-C, and so would every process that a test interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=15, database=None)
settings.load_profile("quick")

# Files that compile kernels, start processes or run many sweeps. The longest stand first and run
# first, so that no worker is left with one of them at the end.
SLOW = [
    "sweep/test_targets.py",
    "tracking/test_ui.py",
    "tracking/test_server.py",
    "api/test_scikit_learn.py",
    "test_docs.py",
    "report/test_page.py",
    "sweep/test_methods.py",
    "end_to_end/test_survival.py",
    "end_to_end/test_rerun.py",
    "core/test_rules.py",
    "sweep/test_own_parts.py",
    "end_to_end/test_commands.py",
    "end_to_end/test_loops.py",
    "project/test_delete.py",
    "tracking/test_schema.py",
    "end_to_end/test_dask.py",
    "end_to_end/test_hydra.py",
    "sweep/test_answers.py",
    "core/test_iterates.py",
    "sweep/test_extend.py",
    "sweep/test_combinations.py",
    "report/test_browser.py",
    "tracking/test_embedded.py",
    "tracking/test_processes.py",
    "tracking/test_credentials.py",
    "core/test_contracts.py",
    "sweep/test_zoom.py",
    "sweep/test_splits.py",
    "sweep/test_sweeps.py",
    "tracking/test_model.py",
    "core/test_exact.py",
    "sweep/test_functions.py",
    "test_lessons.py",
    "report/test_captions.py",
    "report/test_comparison.py",
    "end_to_end/test_installed.py",
    "end_to_end/test_damage.py",
    "end_to_end/test_fingerprint.py",
    "project/test_list.py",
    "project/test_moved.py",
    "project/test_extension.py",
    "core/test_cache.py",
]
PLACES = {Path(__file__).parent / file: place for place, file in enumerate(SLOW)}
assert all(path.exists() for path in PLACES), "SLOW names a file that is gone"


def pytest_configure(config):
    config.addinivalue_line("markers", "threaded: runs with all the threads of the BLAS")
    config.option.loadscopereorder = False  # xdist would start with the files that have most tests
    gc.set_threshold(100_000)  # as the command does: at Python's 700, it takes a tenth of the time


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: PLACES.get(item.path, len(PLACES)))
    for item in items:
        if item.path in PLACES:
            item.add_marker(pytest.mark.slow)
    gc.freeze()  # what was imported stays, so no search for cycles need go through it


@pytest.fixture(autouse=True)
def one_blas_thread(request):
    """While the other core is busy, a threaded BLAS can take fifty times as long for a reference.

    The product's own threads stay. So do the BLAS's, where their number is under test.
    """
    with nullcontext() if request.node.get_closest_marker("threaded") else serial_blas():
        yield


@pytest.fixture
def run(tmp_path):
    """A sweep with neither MLflow nor a report, from overrides as on the command line."""

    def run(overrides="", **keys):
        quiet = "tracking=none", "report=false"
        return api.run(*quiet, *overrides.split(), output_dir=tmp_path / "outputs", **keys)

    return run
