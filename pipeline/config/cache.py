"""Spares Hydra's composing of the built-in configs, which takes it some 80 ms each time."""

import pickle
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from hydra.core.config_loader import ConfigLoader
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from pipeline.config import CONF

_OWN_SOURCES = ["hydra", "main", "schema"]  # neither a user's folder nor a plugin's
# An option of these groups is one file that fills one node, so it can replace the default's.
_SWAPPABLE = ("loss", "penalty", "solver", "schedule", "init", "validation", "zoom")

Files = frozenset[tuple[Path, int]]  # each with the time of its last change


def composed(loader: ConfigLoader, name: str, overrides: Sequence[str]) -> DictConfig:
    """A config that is the caller's to change. Its interpolations are not resolved yet."""
    files = frozenset((path, path.stat().st_mtime_ns) for path in CONF.rglob("*.yaml"))
    chosen = (CONF / f"{override.replace('=', '/')}.yaml" for override in overrides)
    built_in = {*chosen, CONF / f"{name}.yaml"} <= {path for path, _ in files}
    if not built_in or [source.provider for source in loader.get_sources()] != _OWN_SOURCES:
        return loader.load_configuration(name, list(overrides), RunMode.RUN)

    pairs = [override.partition("=")[::2] for override in overrides]
    has_recipe = "experiment" in dict(pairs)  # which may set keys in any group
    swaps = {} if has_recipe else {group: option for group, option in pairs if group in _SWAPPABLE}
    rest = [f"{group}={option}" for group, option in pairs if group not in swaps]
    config = _kept_config(files, loader, name, rest)
    state = config.hydra
    for group, option in swaps.items():
        default, node = (_node(files, group, o) for o in (state.runtime.choices[group], option))
        if node is None or default != OmegaConf.to_container(config[group]):  # conf/ was edited
            return _kept_config(files, loader, name, overrides)
        config[group], state.runtime.choices[group] = node, option
    if swaps:
        state.overrides.task = [each for each in overrides if each not in state.overrides.hydra]
        state.job.override_dirname = ",".join(sorted(state.overrides.task))
    return config


def _kept_config(
    files: Files, loader: ConfigLoader, name: str, overrides: Sequence[str]
) -> DictConfig:
    kept, key = _kept(files), (name, *overrides)
    if key in kept:
        config = pickle.loads(kept[key])  # several times faster than `deepcopy`
        config.hydra.runtime.cwd = str(Path.cwd())
        return config
    config = loader.load_configuration(name, list(overrides), RunMode.RUN)
    # An edited file may hold an address with credentials, or fetch one from the environment.
    job = str([node for group, node in config.items_ex(resolve=False) if group != "hydra"])
    if "://" not in job and "${" not in job:
        kept[key] = pickle.dumps(config)
    return config


@lru_cache(maxsize=1)
def _kept(files: Files) -> dict[tuple[str, ...], bytes]:
    """Empty again once a file changes."""
    return {}


@lru_cache
def _node(files: Files, group: str, option: str) -> object:
    """An option's keys, or None if its file asks Hydra for more than to copy them."""
    text = (CONF / group / f"{option}.yaml").read_text(encoding="utf-8")
    plain = "@package" not in text and "defaults:" not in text
    return OmegaConf.to_container(OmegaConf.create(text)) if plain else None
