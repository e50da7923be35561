"""How a running sweep tells its caller what happens."""

import warnings
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn


class Observer:
    """Silent but for warnings, and a bar while a loop trains. The command line shows the rest."""

    _bar: Progress | None = None

    def started(self, folder: Path) -> None:
        """The sweep is on disk, and can be resumed from here on."""

    def progress(self, round: int, done: int, total: int) -> None:
        """Counts of trials; the total grows with each round."""

    def training(self, text: str | None, done: int, total: int) -> None:
        """In place of `progress` for a loop, from any thread, until the text is None."""
        if text is None:
            self._clear()
        elif (console := Console(stderr=True)).is_terminal or console.is_jupyter:
            self._draw(console, text, done, total)

    def stage(self, name: str) -> None:
        """Work other than trials has begun."""

    def warn(self, message: str) -> None:
        warnings.warn(message, stacklevel=2)

    def _draw(self, console: Console, text: str, done: int, total: int | None) -> None:
        if self._bar is None:
            columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn()
            self._bar = Progress(
                *columns,
                TimeElapsedColumn(),
                console=console,
                transient=True,
                redirect_stdout=Console().is_terminal,  # a loop's prints may be bound for a file
            )
            self._bar.add_task(text, total=None)
            self._bar.start()
        (task,) = self._bar.tasks
        task.total, task.finished_time = total, None
        self._bar.update(task.id, description=text, completed=done)

    def _clear(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None
