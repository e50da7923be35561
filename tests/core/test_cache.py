"""Numba's disk cache may be unusable, and the kernels are compiled all the same."""

import os
import resource
import subprocess
import sys

import pytest

SCRIPT = """
import numpy as np
from pipeline.core.compiled import jit, kernels
from pipeline.core.losses.squared import Squared
from pipeline.core.penalties.none import NoPenalty
p, y = np.full((1, 2), 3.0), np.ones(2)
jit.compiled(kernels.residuals, Squared(), NoPenalty(), (p, y))(p, y)
print(p.tolist())
"""


def no_room():
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


@pytest.mark.parametrize(("folder", "limit"), [("file/cache", None), ("cache", no_room)])
def test_an_unwritable_cache_costs_only_the_time_to_compile(tmp_path, folder, limit):
    (tmp_path / "file").touch()
    only_there = {
        "NUMBA_CACHE_DIR": str(tmp_path / folder),
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
    }
    command = [sys.executable, "-B", "-W", "error::UserWarning", "-c", SCRIPT]
    printed = subprocess.check_output(command, env=os.environ | only_there, preexec_fn=limit)
    assert printed.strip() == b"[[4.0, 4.0]]"
