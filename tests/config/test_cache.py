"""The shortcut past Hydra's composing gives what Hydra itself composes."""

import shutil
from itertools import zip_longest

import hydra
import pytest
from hydra.core.global_hydra import GlobalHydra
from hydra.types import RunMode
from omegaconf import OmegaConf

from pipeline.config import CONF, cache
from tests.options import names

GROUPS = "loss", "penalty", "solver", "schedule", "init", "validation", "zoom", "data"
EVERY_OPTION = zip_longest(*([f"{group}={name}" for name in names(group)] for group in GROUPS))


def assert_as_hydra(conf, overrides):
    with hydra.initialize_config_dir(str(conf), version_base="1.3"):
        loader = GlobalHydra.instance().config_loader()
        ours = cache.composed(loader, "config", overrides)
        theirs = loader.load_configuration("config", overrides, RunMode.RUN)
    assert OmegaConf.to_yaml(ours) == OmegaConf.to_yaml(theirs)
    assert OmegaConf.is_struct(ours.solver) == OmegaConf.is_struct(theirs.solver)


@pytest.mark.parametrize("overrides", [*EVERY_OPTION, ("experiment=sgd_vs_gd", "solver=adam")])
def test_every_option_gives_hydras_config_in_any_folder(overrides, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert_as_hydra(CONF, [override for override in overrides if override])


@pytest.mark.parametrize(
    ("file", "more"), [("config", "solver: {extra: 1}"), ("solver/adam", "defaults: [sgd, _self_]")]
)
def test_so_does_an_edited_file(file, more, tmp_path, monkeypatch):
    conf = shutil.copytree(CONF, tmp_path / "conf")
    monkeypatch.setattr(cache, "CONF", conf)
    with (conf / f"{file}.yaml").open("a") as edited:
        edited.write(f"\n{more}\n")
    assert_as_hydra(conf, ["solver=adam"])
