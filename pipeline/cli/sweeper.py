"""`python my_app.py -m hydra/sweeper=etasweep …`: another Hydra app's way into a sweep."""

import signal
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from pipeline import api
from pipeline.api import stages
from pipeline.api.results import Results
from pipeline.cli.terminal import Terminal
from pipeline.config.passed import Passed
from pipeline.config.prepare import prepare
from pipeline.config.sweeper import App
from pipeline.errors import UserError
from pipeline.shell import command_line
from pipeline.tracking.address import mask_passwords

_AGAIN = ("resume", "extend", "rerun")


class _Terminal(Terminal):
    def fail(self, message: str) -> None:
        self.remark(message)
        if self._folder:
            self.remark(f"To finish it: {_command(f'hydra.sweeper.resume={self._folder.name}')}")


def sweep(context: Any, function: Any, config: Any, words: list[str]) -> None:
    terminal = _Terminal()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with terminal.in_charge():
            results = _run(App(context, function, config, words), terminal)
    except UserError as error:
        terminal.fail(f"Error: {error}")
        sys.exit(2)
    except KeyboardInterrupt:
        terminal.fail("Interrupted.")
        sys.exit(130)
    terminal.summary(results)
    if results.comparison:
        terminal.say(str(results.comparison))
        sys.exit(0 if results.comparison.reproduced else 1)


def _run(app: App, terminal: Terminal) -> Results:
    options = app.options
    keys = {"train": app, "output_dir": options.output_dir, "observer": terminal}
    if options.resume:
        return api.resume(str(options.resume), **keys)
    if options.rerun:
        return api.rerun(str(options.rerun), **keys)
    if options.extend:
        return api.extend(str(options.extend), f"zoom.budget={options.budget}", **keys)
    passed = Passed()
    configs = app.configs(passed.named({"train": app})["train"], _command())
    prepared = prepare(configs, [], None, "config", passed)
    return stages.start(replace(prepared, command=_command()), terminal)


def _command(*more: str) -> str:
    """As it was typed, but for any word that names a stored sweep."""
    again = tuple(f"hydra.sweeper.{key}=" for key in _AGAIN)
    words = (mask_passwords(word) for word in sys.orig_argv[1:] if not word.startswith(again))
    return command_line(Path(sys.executable).stem, *words, *more)
