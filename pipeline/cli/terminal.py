"""What the command prints. Results go to standard output, and progress to standard error."""

import shutil
import sys
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from rich.cells import cell_len, set_cell_size
from rich.console import Console

from pipeline.shell import command_line, shortest
from pipeline.sweep.observer import Observer

if TYPE_CHECKING:
    from pipeline.api.results import Results

_QUIET_SECONDS = 2.0  # between lines of progress, where there is no terminal for a bar
_CONTROLS = {code: " " for code in (*range(32), *range(127, 160)) if code != ord("\n")}


class Terminal(Observer):
    def __init__(self) -> None:
        for stream in (sys.stdout, sys.stderr):  # a pipe's own encoding may lack η, or a label
            stream.reconfigure(encoding="utf-8", errors=stream.errors)  # type: ignore[union-attr]
        # Users' names and cells are printed as they are, never read as markup.
        self._out, self._err = (
            Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)
            for stderr in (False, True)
        )
        self._folder: Path | None = None  # of the sweep that runs
        self._spoke = time.monotonic()

    @contextmanager
    def in_charge(self) -> Iterator[None]:
        """Python's warnings print as our own, and no bar of progress is left behind."""
        with warnings.catch_warnings(action="default", category=UserWarning):
            warnings.showwarning = lambda message, *where, **keys: self.warn(str(message))
            try:
                yield
            finally:
                self._clear()

    def started(self, folder: Path) -> None:
        self._folder = folder

    def progress(self, round: int, done: int, total: int) -> None:
        self._show(f"Round {round}: {done:,} of {total:,} trials", done, total)

    def training(self, text: str | None, done: int, total: int) -> None:
        if text:
            self._show(_plain(text), done, total)

    def stage(self, name: str) -> None:
        self._show(name, 0, None)

    def warn(self, message: str) -> None:
        self._err.print(_plain(f"Warning: {message}"), style="yellow")

    def remark(self, message: str) -> None:
        self._err.print(_plain(message))

    def _show(self, text: str, done: int, total: int | None) -> None:
        if self._err.is_terminal:
            self._draw(self._err, text, done, total)
        elif time.monotonic() - self._spoke > _QUIET_SECONDS:
            self._err.print(text)
            self._spoke = time.monotonic()

    def say(self, text: str, style: str | None = None) -> None:
        self._clear()
        self._out.print(_plain(text), style=style)

    def fail(self, message: str) -> None:
        self._err.print(_plain(message), style="red")
        if self._folder:
            self._err.print(f"To finish this sweep: etasweep resume {_typed(self._folder)}")

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        """Without its empty columns."""
        columns = [column for column in zip(header, *rows, strict=True) if any(column[1:])]
        widths = [max(map(cell_len, column)) for column in columns]
        head, *lines = (
            "  ".join(map(set_cell_size, row, widths, strict=True)).rstrip()
            for row in zip(*columns, strict=True)
        )
        self.say(head, style="bold")
        self.say("\n".join(lines))

    def can_ask(self) -> bool:
        return all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout))

    def agrees(self, question: str) -> bool:
        try:
            return input(f"{question} [y/N] ").strip().lower() in ("y", "yes")
        except EOFError:
            return False

    def summary(self, results: Results) -> None:
        from pipeline.results import extension
        from pipeline.results.tables import shown_outcomes

        summary, folder, logged = results.summary, results.folder, results.logged
        for data in filter(None, (winner["data"] for winner in summary["winners"])):
            self.say(
                f"Data: {data['name']}, predicting {data['target']}. Rows: {data['n_rows']:,}, of "
                f"which {data['n_test']:,} for the test. Features: {len(data['features']):,}."
            )
            for note in data["notes"]:
                self.say(f"  {note}")
        outcomes = dict.fromkeys(summary["outcomes"], 0) | shown_outcomes(results.trials)
        counts = ", ".join(f"{count:,} {name}" for name, count in outcomes.items())
        rounds = results.trials["round"].max() + 1
        self.say(
            f"Trials: {len(results.trials):,} in {rounds} round{'s' * int(rounds > 1)}; {counts}."
        )
        for sentence in extension.sentences(results):
            self.say(sentence)
        headline, _, rest = results.verdict.partition("\n")
        self.say(f"\n{headline}", style="bold")
        self.say(f"{rest}\n")
        report = folder / "report.html"
        self.say(f"Report: {shortest(report)}" if report.exists() else f"Files: {shortest(folder)}")
        if logged and logged.complete:
            elsewhere = folder.parents[1] != Path.cwd() / "outputs"
            usual = "etasweep ui (or: make ui)" if shutil.which("make") else "etasweep ui"
            command = f"etasweep ui {_typed(folder)}" if elsewhere else usual
            self.say(f"MLflow: {logged.link or command}")
        elif logged:
            self.say(f"MLflow: not all logged. Later, run: etasweep resume {_typed(folder)}")


def _plain(text: str) -> str:
    return text.translate(_CONTROLS)


def _typed(path: Path) -> str:
    return command_line(shortest(path))
