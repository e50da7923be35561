"""From tables to runs."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlflow.utils import validation

from pipeline.tracking.stores import store
from pipeline.tracking.trials import CURVE_POINTS, Translator, thinned
from tests.tracking.sweeps import EPOCHS, make_record


def runs(record):
    return list(Translator(record.manifest).runs(record, set(record.trials["trial"]), "parent", {}))


def test_thinning_keeps_both_ends_and_odd_gaps():
    for length in range(1, 300):
        kept = thinned(length)
        assert (kept[0], kept[-1]) == (0, length - 1)
        assert len(set(kept)) == len(kept) <= CURVE_POINTS
        assert (np.diff(kept[:-1]) % 2 == 1).all()


def test_a_thinned_curve_still_oscillates(tmp_path):
    metrics = runs(make_record(tmp_path))[-2].metrics
    early = [value for key, value, step in metrics if key == "curve/objective" and step < 100]
    assert len(early) > 12
    assert (np.diff(np.sign(np.diff(early))) != 0).all()
    assert metrics[-1][2] == EPOCHS[-1]


def test_a_diverged_trial_stretches_no_axis(tmp_path):
    record = make_record(tmp_path)
    assert record.curves["objective_value"].max() > 1e250
    metrics = runs(record)[-1].metrics
    assert ("diverged", 1, 0) in metrics
    assert ("curve/objective", 2, 0) in metrics
    assert max(value for _, value, _ in metrics) < 1e4


@pytest.mark.parametrize("bad", [math.inf, -math.inf, math.nan, np.finfo(float).max])
def test_only_finite_numbers_become_metrics(tmp_path, bad):
    record = make_record(tmp_path)
    record.trials.loc[0, ["val_loss", "eta", "lambda"]] = bad, 1e300, 0
    record.curves.loc[1, "relative_gap"] = bad
    run = runs(record)[0]
    values = {key: value for key, value, _ in run.metrics}
    assert all(abs(value) <= 1e300 for _, value, _ in run.metrics)
    assert values["hp/log10_eta"] == 300
    assert not {"val_loss", "hp/log10_lambda"} & set(values)
    assert run.name == "η=1e300 #0"


def test_a_setting_that_does_not_apply_is_left_out(tmp_path):
    record = make_record(tmp_path, 3, parameters=["eta", "solver.batch_size"])
    record.trials["solver.batch_size"] = [8, None, 32]
    assert [run.params.get("solver.batch_size") for run in runs(record)] == ["8", None, "32"]


@given(st.lists(st.text("a_/.=[é \n", max_size=4) | st.text(max_size=300), max_size=6))
def test_any_keys_become_distinct_keys_that_mlflow_accepts(keys):
    valid = store.valid_keys(keys)
    assert len(set(valid.values())) == len(set(keys))
    for key in valid.values():
        validation._validate_param(key, "")
        validation._validate_metric(f"hp/{key}", 0, 0, 0)


def test_the_limits_are_mlflows():
    assert store.KEY_LIMIT == validation.MAX_ENTITY_KEY_LENGTH
    assert store.PARAM_LIMIT == validation.MAX_PARAM_VAL_LENGTH
    assert store.TAG_LIMIT == validation.MAX_TAG_VAL_LENGTH
