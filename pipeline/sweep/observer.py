"""How a running sweep tells its caller what happens."""

import warnings
from pathlib import Path


class Observer:
    """Silent but for warnings. The command line shows the rest."""

    def started(self, folder: Path) -> None:
        """The sweep is on disk, and can be resumed from here on."""

    def progress(self, round: int, done: int, total: int) -> None:
        """Counts of trials; the total grows with each round."""

    def stage(self, name: str) -> None:
        """Work other than trials has begun."""

    def warn(self, message: str) -> None:
        warnings.warn(message, stacklevel=2)
