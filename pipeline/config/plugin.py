"""Installed as `hydra_plugins.etasweep_plugin`, the only place where Hydra looks for plugins.

Every Hydra app imports this module, so it imports nothing of etasweep and does nothing for them.
"""

import sys
from typing import Any

from hydra.core.config_search_path import ConfigSearchPath, SearchPathQuery
from hydra.plugins.search_path_plugin import SearchPathPlugin
from hydra.plugins.sweeper import Sweeper


class BatchSweeper(Sweeper):
    """Gives the task function the whole sweep at once, so that its trials can run in batches."""

    def __init__(self, params: Any = None) -> None:
        self.params = params

    def setup(self, *, hydra_context: Any, task_function: Any, config: Any) -> None:
        self.hydra_context, self.task_function, self.config = hydra_context, task_function, config

    def sweep(self, arguments: list[str]) -> Any:
        from pipeline.config.expand import expand

        assert self.hydra_context is not None and self.config is not None
        return self.task_function(expand(self.hydra_context.config_loader, self.config, arguments))


class UserConfigsFirst(SearchPathPlugin):
    """Hydra ranks `--config-dir` last, where a file with a built-in's name would be ignored."""

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        app = sys.modules.get("pipeline.config.app")
        folder = app and app.USER_FOLDER.get()
        if folder:
            search_path.prepend("user", f"file://{folder}", SearchPathQuery(provider="main"))
