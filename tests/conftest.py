import os
import signal

import pytest
from hypothesis import settings

from pipeline import api

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.pop("MLFLOW_TRACKING_URI", None)
# A shell's background job ignores Ctrl-C, and so would every process that a test interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=15, database=None)
settings.load_profile("quick")


@pytest.fixture
def run(tmp_path):
    """A sweep with neither MLflow nor a report, from overrides as on the command line."""

    def run(overrides="", **keys):
        quiet = "tracking=none", "report=false"
        return api.run(*quiet, *overrides.split(), output_dir=tmp_path / "outputs", **keys)

    return run
