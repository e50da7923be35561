"""Keeps what Hydra composed from the built-in configs, which takes it some 50 ms each time."""

import pickle
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from hydra.core.config_loader import ConfigLoader
from hydra.types import RunMode
from omegaconf import DictConfig

from pipeline.config import CONF

_OWN_SOURCES = ["hydra", "main", "schema"]  # neither a user's folder nor a plugin's


def composed(loader: ConfigLoader, name: str, overrides: Sequence[str]) -> DictConfig:
    """A config that is the caller's to change. Its interpolations are not resolved yet."""
    files = frozenset((path, path.stat().st_mtime_ns) for path in CONF.rglob("*.yaml"))
    chosen = (CONF / f"{override.replace('=', '/')}.yaml" for override in overrides)
    built_in = {*chosen, CONF / f"{name}.yaml"} <= {path for path, _ in files}
    if not built_in or [source.provider for source in loader.get_sources()] != _OWN_SOURCES:
        return loader.load_configuration(name, list(overrides), RunMode.RUN)
    kept, key = _kept(files, Path.cwd()), (name, *overrides)
    if key in kept:
        return pickle.loads(kept[key])  # several times faster than `deepcopy`
    config = loader.load_configuration(name, list(overrides), RunMode.RUN)
    # An edited file may hold an address with credentials, or fetch one from the environment.
    job = str([node for group, node in config.items_ex(resolve=False) if group != "hydra"])
    if "://" not in job and "${" not in job:
        kept[key] = pickle.dumps(config)
    return config


@lru_cache(maxsize=1)
def _kept(files: frozenset[tuple[Path, int]], cwd: Path) -> dict[tuple[str, ...], bytes]:
    """Empty again once a file changes, or the working folder, which Hydra notes in a config."""
    return {}
