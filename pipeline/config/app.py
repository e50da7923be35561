"""The two ways into Hydra: composing a sweep, and running as an ordinary Hydra app."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any
from unittest.mock import patch

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.singleton import Singleton
from hydra.core.utils import JobRuntime
from hydra.errors import HydraException
from hydra.types import HydraContext, RunMode
from hydra.version import VersionBase
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from pipeline.config.credentials import apart_from_configs, set_apart
from pipeline.config.expand import parse, resolved, shapes_config
from pipeline.config.overrides import protect
from pipeline.errors import UserError
from pipeline.results.files import Json
from pipeline.tracking.address import Address

USER_FOLDER: ContextVar[Path | None] = ContextVar("USER_FOLDER", default=None)
"""The search path plugin puts it before the built-in configs."""

_PACKAGE = Path(__file__).parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
_OUR_SWEEPER = "hydra_plugins.etasweep_plugin.BatchSweeper"


class OtherSweeper(UserError):
    """The overrides choose a sweeper that only `hydra_main` can serve."""


def compose(overrides: Sequence[str], config_dir: Path | None = None) -> list[Json]:
    """The sweep's resolved configs. A `tracking.uri` with credentials is an `Address` in them."""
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
        master = loader.load_configuration("config", shaping, RunMode.RUN)
        if master.hydra.sweeper._target_ != _OUR_SWEEPER:
            raise OtherSweeper("Hydra's other sweepers run from the command line only.")
        if master.hydra.runtime.choices["hydra/launcher"] != "basic":
            raise UserError("A Hydra launcher needs hydra/sweeper=basic. Or use executor=dask.")
        context: Any = HydraContext(config_loader=loader, callbacks=None)  # type: ignore[arg-type]
        sweeper = Plugins.instance().instantiate_sweeper(
            hydra_context=context, task_function=lambda configs: configs, config=master
        )
        configs = sweeper.sweep(arguments)
    for node in (config.get("tracking") or {} for config in configs):
        if "uri" in node:  # the first is the command line's, which outranks the configs'
            node["uri"] = next((a for a in kept if a.shown == node["uri"]), node["uri"])
    return configs


def hydra_main(
    flags: Sequence[str],
    overrides: Sequence[str],
    config_dir: Path | None,
    job: Callable[[list[Json], list[str]], float],
) -> None:
    """Serve Hydra's own flags, or let another sweeper call `job` with each config."""

    def task(config: DictConfig | list[Json]) -> float:
        if isinstance(config, list):
            return job(config, list(overrides))
        return job([resolved(config)], list(HydraConfig.get().overrides.task))

    def keep(address: Address) -> None:
        """Launchers store what they send to a job, but not its environment."""
        os.environ["MLFLOW_TRACKING_URI"] = address.uri

    with patch.dict("os.environ", HYDRA_FULL_ERROR="1"):  # raise, so that we set the exit status
        flags, overrides = set_apart(flags), set_apart(overrides, keep)
        argv = ["etasweep run", *map(protect, overrides), *(flags or ["--multirun"])]
        with _own_hydra(config_dir), apart_from_configs(keep), patch.object(sys, "argv", argv):
            hydra.main(str(CONF), "config", version_base="1.3")(task)()


@contextmanager
def _own_hydra(config_dir: Path | None) -> Iterator[None]:
    """Leave the caller's Hydra as it was, and turn Hydra's errors into ours."""
    if config_dir is not None and not config_dir.is_dir():
        raise UserError(f"The config folder {config_dir} does not exist.")
    # `get_state` copies the singletons, and the caller may hold the originals.
    saved = Singleton.get_state() | {"instances": dict(Singleton._instances)}
    for singleton in (GlobalHydra, HydraConfig, JobRuntime, VersionBase):
        Singleton._instances.pop(singleton, None)
    token = USER_FOLDER.set(config_dir)
    try:
        yield
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        cause = str(error).partition("Config search path")[0].strip()
        raise UserError(cause) from None
    finally:
        USER_FOLDER.reset(token)
        Singleton.set_state(saved)
