"""The two ways into Hydra: launching a batched sweep, and running as an ordinary Hydra app."""

import os
import re
import sys
import threading
from argparse import ArgumentParser
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from pathlib import Path
from unittest.mock import patch

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.singleton import Singleton
from hydra.core.utils import JobRuntime
from hydra.errors import HydraException
from hydra.version import VersionBase
from omegaconf import DictConfig
from omegaconf.basecontainer import BaseContainer
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from pipeline.config import CONF
from pipeline.config.cache import composed
from pipeline.config.callbacks import as_one_job
from pipeline.config.credentials import apart_from_configs, set_apart
from pipeline.config.expand import expand, parse, resolved, shapes_config
from pipeline.config.overrides import protect
from pipeline.config.parts import code_folders, importing_from
from pipeline.errors import UserError
from pipeline.results.schema import Config
from pipeline.tracking.address import Address, mask_passwords

USER_FOLDER: ContextVar[Path | None] = ContextVar("USER_FOLDER", default=None)
"""The user's config folder, which `plugin.UserConfigsFirst` ranks above the built-in one."""

_OUR_SWEEPER = "hydra_plugins.etasweep_plugin.BatchSweeper"
_STATE: tuple[type, ...] = (GlobalHydra, HydraConfig, JobRuntime, VersionBase)
_TURN = threading.RLock()  # that state is the whole process's, so threads take turns with it


class OtherSweeper(UserError):
    """The overrides choose a sweeper that only `hydra_main` can serve."""


def compose(overrides: Sequence[str], config_dir: Path | None = None) -> list[Config]:
    """The sweep's resolved configs. A `tracking.uri` with credentials is an `Address` in them."""
    return launch(lambda configs: configs, overrides, config_dir, "config")


def launch[T](
    job: Callable[[list[Config]], T], overrides: Sequence[str], config_dir: Path | None, name: str
) -> T:
    """Call `job` once, with all the configs that the overrides make of the config `name`."""
    kept: list[Address] = []
    arguments = [protect(override) for override in set_apart(overrides, kept.append)]
    with (
        _own_hydra(config_dir),
        apart_from_configs(kept.append),
        hydra.initialize_config_dir(str(CONF), version_base="1.3"),
    ):
        loader = GlobalHydra.instance().config_loader()
        single = [o for o in parse(loader, arguments) if not o.is_sweep_override()]
        shaping = [str(o.input_line) for o in single if shapes_config(loader, o)]
        master = composed(loader, name, shaping)
        _check_batched(master)
        configs = expand(loader, master, arguments)
        for node in (config.get("tracking") or {} for config in configs):
            # Give the credentials back. Of two for one place, the command line's were kept first.
            if "uri" in node:
                node["uri"] = next((a for a in kept if a.shown == node["uri"]), node["uri"])
        if master.hydra.callbacks:
            # As in any multirun, their config has the overrides that are not swept.
            lines = (str(override.input_line) for override in single)
            fixed = [line if line in shaping else f"++{line.lstrip('+')}" for line in lines]
            config = composed(loader, name, fixed)
            config.hydra.overrides.task = [
                a for a in arguments if a not in config.hydra.overrides.hydra
            ]
            with _importing(config_dir):
                return as_one_job(lambda: job(configs), loader, config)
    return job(configs)  # outside the block, so that a long sweep does not hold Hydra's globals


def _check_batched(master: DictConfig) -> None:
    if "eta" not in master:
        raise UserError(
            f"The config {master.hydra.job.config_name!r} lacks etasweep's keys. "
            "Begin it with the line `defaults: [config, _self_]`."
        )
    if master.hydra.sweeper._target_ != _OUR_SWEEPER:
        raise OtherSweeper("Hydra's other sweepers run from the command line only.")
    if master.hydra.runtime.choices["hydra/launcher"] != "basic":
        raise UserError("A Hydra launcher needs hydra/sweeper=basic. Or use executor=dask.")


def hydra_main(
    job: Callable[[Config, list[str]], float],
    words: Sequence[str],
    config_dir: Path | None,
    name: str,
) -> None:
    """Serve Hydra's flags that only print. Without any, another sweeper calls `job` per config."""

    def task(config: DictConfig) -> float:
        state = HydraConfig.get()
        return job(resolved(config, state.runtime.choices), list(state.overrides.task))

    def keep(address: Address) -> None:
        """Pass it on in the environment, since a launcher may write a job's config to disk."""
        os.environ["MLFLOW_TRACKING_URI"] = address.uri

    with patch.dict("os.environ", HYDRA_FULL_ERROR="1"):  # raise, so that we set the exit status
        words = set_apart(words, keep)
        flags = [word for word in words if not re.match(r"~|[^-].*=", word)]
        overrides = [protect(word) for word in words if word not in flags]
        if flags and any(override.is_sweep_override() for override in parse(None, overrides)):
            raise UserError(f"{flags[0]} takes one config, not a sweep. Give each key one value.")
        with (
            _own_hydra(config_dir),
            apart_from_configs(keep),
            _importing(config_dir),
            patch.object(sys, "argv", ["etasweep", *overrides, *(flags or ["--multirun"])]),
            # Python 3.14 checks each flag's help, and one of Hydra's is not a string.
            patch.object(ArgumentParser, "_check_help", create=True),
        ):
            try:
                hydra.main(str(CONF), name, version_base="1.3")(task)()
            except ValueError as error:  # Hydra's answer to flags that do not go together
                if not flags:
                    raise
                raise UserError(str(error)) from None


def _importing(config_dir: Path | None) -> AbstractContextManager[None]:
    """A user's callback is looked for in the same places as their loss or penalty."""
    return importing_from(code_folders(config_dir))


@contextmanager
def _fresh_globals() -> Iterator[None]:
    # Hydra also replaces OmegaConf's `now` and other resolvers with its own.
    with _TURN, patch.dict(BaseContainer._resolvers):
        instances = Singleton._instances
        callers = {kind: instances.pop(kind) for kind in _STATE if kind in instances}
        try:
            yield
        finally:
            for kind in _STATE:
                Singleton._instances.pop(kind, None)
            Singleton._instances.update(callers)


@contextmanager
def _own_hydra(config_dir: Path | None) -> Iterator[None]:
    """Leave the caller's Hydra as it was, and turn Hydra's errors into ours."""
    if config_dir is not None and not config_dir.is_dir():
        raise UserError(f"The config folder {config_dir} does not exist.")
    token = USER_FOLDER.set(config_dir)
    try:
        with _fresh_globals():
            yield
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        cause = (str(error) or str(error.__cause__)).partition("Config search path")[0].strip()
        raise UserError(mask_passwords(cause)) from None
    finally:
        USER_FOLDER.reset(token)
