import shutil
from unittest.mock import patch

import hydra
import numpy as np
import pandas as pd
import pytest
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hypothesis import given
from hypothesis import strategies as st

from pipeline.config import CONF, app, cache
from pipeline.config.app import compose
from pipeline.config.expand import dotted
from pipeline.config.overrides import from_python
from pipeline.errors import UserError


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("eta=0.1,-1", "eta=-1"),
        ("etta=0.1", "'etta'.*Did you mean 'eta'"),
        ("data.tagret=y", "'data.target'"),
        ("penalty=l3", "penalty=l3 does not exist"),
        ("penalty=l1,lasso", "penalty=lasso does not exist"),
        ("eta=1..0.1", r"eta=1\.\.0\.1 is an empty range"),
        ("seed=range(3,0)", r"seed=range\(3,0\) is an empty range"),
        (
            "solver=gd,subgradient penalty=l_half",
            "solver=subgradient cannot run with penalty=l_half",
        ),
        ("solver=sgd schedule=backtracking", "backtracking needs the full gradient"),
        ("solver.batch_size=8", "or solver=sgd: add"),
        ("solver=sgd solver.batch_size=0", "solver.batch_size=0"),
        ("penalty=elastic_net penalty.l1_ratio=much", "penalty.l1_ratio=much"),
        ("lambda=0.5*lambda_max", "penalty=l2 has no lambda_max"),
        ("loss=logistic", "needs a target with two values"),
        ("objective=mean", "objective=mean"),
        ("epochs=10,0", "epochs=0"),
        ("validation.folds=1", "validation.folds=1"),
        ("data.scale=zscore", "data.scale=zscore"),
        ("report=true,false", "report cannot be swept"),
        ("eta=(", "is not understood"),
        ("eta", "KEY=VALUE"),
        ("~eta", "eta cannot be deleted"),
        ("~solver", "solver cannot be deleted.*~penalty, ~tracking, ~validation, ~zoom"),
        ("~data.scale", "data.scale cannot be deleted"),
        ("~hydra/sweeper", "hydra/sweeper cannot be deleted"),
        ("eta=1e-9..1:100000000", "the limit is"),
        ("eta=1e-9..1:2000 lambda=1 epochs=100000 curve_spacing=0", "which is the limit"),
        ("eta=range(1,100000000)", "the limit is"),
        ("eta=1e-9..1:1000 lambda=1e-9..1:1000", "the limit is"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(run, tmp_path, overrides, message):
    with pytest.raises(UserError, match=message):
        run(overrides)
    assert not (tmp_path / "outputs").exists()


def test_a_range_leaves_out_its_end_and_its_rounding_errors():
    assert compose(["eta=range(0.1,0.4,0.1)"])[0]["eta"] == [0.1, 0.2, 0.3]


@pytest.mark.parametrize(
    "name",
    [
        "C6H6(GT)",
        "1e3",
        "null",
        "nan",
        "Price, USD",
        "l'été",
        "${oc.env:HOME}",
        "=1+1",
        "a\\b",
        "???",
    ],
)
def test_a_name_stays_text_as_it_is_typed(name):
    assert compose([f"data.target={name}"])[0]["data"]["target"] == name


@given(st.lists(st.text(" a,'\"\\$[](){}:=é", min_size=1), min_size=1, max_size=3))
def test_any_name_from_python_stays_text(names):
    (config,) = compose([from_python("data.drop", names), from_python("data.target", names[0])])
    assert (config["data"]["drop"], config["data"]["target"]) == (names, names[0])


def test_lists_and_sweeps_of_names():
    configs = compose(
        ["data.drop=[a b,C6H6(GT),'x,y']", "data.missing=[-200,?]", "data.target=Y1,Y2"]
    )
    assert [config["data"]["target"] for config in configs] == ["Y1", "Y2"]
    assert configs[0]["data"]["drop"] == ["a b", "C6H6(GT)", "x,y"]
    assert configs[0]["data"]["missing"] == ["-200", "?"]


@pytest.mark.parametrize("name", ["données (1).csv", "a,b.csv", "[x] 100%.csv"])
def test_a_path_works_as_it_is_typed(run, tmp_path, monkeypatch, name):
    monkeypatch.setenv("HOME", str(tmp_path))
    pd.DataFrame(np.random.default_rng(0).random((20, 2)), columns=["x", "y"]).to_csv(
        tmp_path / name
    )
    results = run("data.target=y eta=0.1 lambda=1", **{"data.path": f"~/{name}"})
    assert results.summary["data"]["n_rows"] == 20
    assert compose([f"data.path=~/{name}"])[0]["data"]["path"] == f"~/{name}"


@pytest.mark.parametrize("key", ["output_dir", "data.path", "data.test_path"])
def test_a_path_that_does_not_exist_yet_stays_text(key):
    assert dotted(compose([f"{key}=a ${{y}}"])[0])[key] == "a ${y}"


def test_a_deleted_group_is_its_option_none_even_under_a_recipe():
    groups = "penalty", "tracking", "validation", "zoom"
    deleted = compose(["experiment=lasso_path", *(f"~{group}" for group in groups)])
    assert deleted == compose(["experiment=lasso_path", *(f"{group}=none" for group in groups)])
    assert compose(["~experiment"])[0]["eta"] == compose(["experiment=null"])[0]["eta"] == "auto"


def test_typed_overrides_outrank_a_recipes_sweep():
    assert [c["objective"] for c in compose(["experiment=overview", "objective=total"])] == [
        "total"
    ] * 2


def test_a_users_config_outranks_the_built_in_of_its_name(tmp_path):
    (tmp_path / "validation").mkdir()
    (tmp_path / "validation/kfold.yaml").write_text("folds: 3")
    assert compose([], tmp_path)[0]["validation"] == {"folds": 3}
    (tmp_path / "validation/kfold.yaml").write_text("folds: 4")
    assert compose([], tmp_path)[0]["validation"] == {"folds": 4}
    assert compose([])[0]["validation"]["folds"] == 5


def test_a_repeated_call_composes_nothing_and_still_interpolates(monkeypatch, tmp_path):
    words = ["penalty=l1", "epochs=${oc.env:EPOCHS}", "+here=${hydra:runtime.cwd}"]
    monkeypatch.setenv("EPOCHS", "3")
    assert compose([*words, "data.target=a"])[0]["epochs"] == "3"
    monkeypatch.setenv("EPOCHS", "4")
    with patch.object(ConfigLoaderImpl, "load_configuration", side_effect=AssertionError):
        (again,) = compose(words)
    assert (again["epochs"], again["data"]["target"]) == ("4", compose([])[0]["data"]["target"])
    monkeypatch.chdir(tmp_path)
    assert compose(words)[0]["here"] == str(tmp_path)


def test_an_edited_built_in_is_seen_and_its_credentials_are_not_kept(monkeypatch, tmp_path):
    conf = shutil.copytree(CONF, tmp_path / "conf")
    for module in (app, cache):
        monkeypatch.setattr(module, "CONF", conf)
    assert compose([])[0]["validation"]["folds"] == 5
    (conf / "validation/kfold.yaml").write_text("folds: 3")
    assert compose([])[0]["validation"] == {"folds": 3}
    (conf / "tracking/mlflow.yaml").write_text("uri: ${oc.env:URI}\nexperiment: null")
    for password in ("first", "second"):
        monkeypatch.setenv("URI", f"http://ann:{password}@127.0.0.1")
        assert compose([])[0]["tracking"]["uri"].password == password


def test_the_callers_hydra_is_left_as_it_was(tmp_path):
    (tmp_path / "mine.yaml").write_text("answer: 42")
    with hydra.initialize_config_dir(str(tmp_path), version_base="1.2"):
        before = GlobalHydra.instance().hydra
        compose(["eta=1"], tmp_path)
        assert GlobalHydra.instance().hydra is before
        assert not HydraConfig.initialized()
        config = hydra.compose("mine", return_hydra_config=True)
    assert config.answer == 42
    assert config.hydra.sweeper._target_.endswith("BasicSweeper")
    assert "user" not in [source.provider for source in config.hydra.runtime.config_sources]
    assert not GlobalHydra.instance().is_initialized()


def test_a_case_keeps_its_backslashes_and_quoted_spaces():
    cases = [r"data.path=C:\data\new.csv data.target='a b#'", r"data.path='\\host\my files\t.csv'"]
    first, second = (config["data"] for config in compose([from_python("cases", cases)]))
    assert (first["path"], first["target"]) == (r"C:\data\new.csv", "a b#")
    assert second["path"] == r"\\host\my files\t.csv"
    with pytest.raises(UserError, match="a quote is not closed in name=it's"):
        compose([from_python("cases", ["name=it's"])])
