"""Installed as `hydra_plugins.etasweep_plugin`, the only place where Hydra looks for plugins.

Every Hydra app imports this module, so it imports nothing of etasweep until the app chooses
`hydra/sweeper=etasweep`.
"""

import sys
from typing import Any

from hydra.core.config_search_path import ConfigSearchPath, SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.plugins.search_path_plugin import SearchPathPlugin
from hydra.plugins.sweeper import Sweeper


class BatchSweeper(Sweeper):
    """Tunes any app. In etasweep's own config it stands for running trials in batches."""

    def __init__(self, **options: Any) -> None:
        """The options are read from the config."""

    def setup(self, *, hydra_context: Any, task_function: Any, config: Any) -> None:
        self.hydra_context, self.task_function, self.config = hydra_context, task_function, config

    def sweep(self, arguments: list[str]) -> None:
        from pipeline.cli.sweeper import sweep

        sweep(self.hydra_context, self.task_function, self.config, arguments)


_OPTIONS = {  # docs/hydra.md explains them
    "_target_": "hydra_plugins.etasweep_plugin.BatchSweeper",
    **dict.fromkeys(("params", "eta", "lam", "seed", "epochs", "metric", "name")),
    **dict.fromkeys(("resume", "extend", "rerun")),
    "maximise": False,
    "budget": 15,
    "output_dir": "outputs",
    "tracking": "mlflow",
    "report": True,
}
ConfigStore.instance().store("etasweep", _OPTIONS, group="hydra/sweeper", provider="etasweep")


class UserConfigsFirst(SearchPathPlugin):
    """Hydra ranks `--config-dir` last, where a file with a built-in's name would be ignored."""

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        app = sys.modules.get("pipeline.config.app")
        folder = app and app.USER_FOLDER.get()
        if folder:
            search_path.prepend("user", f"file://{folder}", SearchPathQuery(provider="main"))
