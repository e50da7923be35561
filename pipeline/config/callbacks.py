"""Tells Hydra's callbacks of a batched sweep, which to them is a multirun of one job."""

from collections.abc import Callable
from typing import Any

from hydra._internal.callbacks import Callbacks  # `run_job` takes no other kind
from hydra.core.config_loader import ConfigLoader
from hydra.core.utils import run_job
from hydra.types import HydraContext
from omegaconf import DictConfig


def as_one_job(work: Callable[[], Any], loader: ConfigLoader, config: DictConfig) -> Any:
    config.hydra.job.id = config.hydra.job.num = 0
    callbacks, name = Callbacks(config), config.hydra.job.config_name
    callbacks.on_multirun_start(config=config, config_name=name)
    job = run_job(
        lambda _: work(), config, "hydra.sweep.dir", None, HydraContext(loader, callbacks)
    )
    result = job.return_value  # raises what the work raised
    callbacks.on_multirun_end(config=config, config_name=name)
    return result
