"""The search alone, from arrays to tables."""

import re
import subprocess
import sys
from pathlib import Path

import pandas as pd

from pipeline.results import schema
from pipeline.sweep.planning.plan import Plan
from pipeline.sweep.searching.search import Listener, search
from tests.sweep.studies import study

ROOT = Path(__file__).parents[2]


def test_a_search_needs_neither_hydra_nor_a_disk():
    script = """
import os, sys
from pipeline.sweep.concluding.summary import conclude
from pipeline.sweep.planning.plan import Plan
from pipeline.sweep.searching.search import search
from tests.sweep.studies import study

def forbid_writing(event, args):
    opens_a_file = event == "open" and args[0] != os.devnull
    assert event != "os.mkdir" and not (opens_a_file and args[2] & (os.O_WRONLY | os.O_RDWR))

sys.addaudithook(forbid_writing)
plan = Plan(study())
print(conclude(search(plan)).findings["verdict"])
assert not {"hydra", "omegaconf", "mlflow"} & set(sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-B", "-c", script], cwd=ROOT, text=True)
    assert printed.startswith("On 12 unseen rows it predicts")


def test_finished_batches_are_not_run_again():
    class Keeper(Listener):
        def __init__(self):
            self.batches = {}

        def finished(self, batch, tables):
            self.batches[batch.id] = tables

    first, second, plan = Keeper(), Keeper(), Plan(study())
    whole = search(plan, listener=first)
    some = {0: first.batches[0]}
    stored = [entry for entry in plan.entries if entry["round"] == 0]
    again = search(Plan(study(), stored), some, listener=second)
    assert set(second.batches) == set(first.batches) - {0} != set()
    pd.testing.assert_frame_equal(again.tables.trials, whole.tables.trials, check_exact=True)


def test_a_record_has_the_keys_of_the_schema_and_the_docs_explain_each(run):
    results = run("eta=1/L lambda=1")
    explained = set(re.findall(r"`(\w+)[`.]", (ROOT / "docs/record.md").read_text()))
    for found, kind in (
        (results.trials, schema.TrialRow),
        (results.summary, schema.Summary),
        (results.manifest, schema.Manifest),
    ):
        assert set(found) == set(kind.__annotations__)
        assert set(found) <= explained
