"""`etasweep run`, which shares its flags with Hydra."""

import argparse
import io
import math
import os
import re
from collections.abc import Iterable
from contextlib import redirect_stderr, suppress
from dataclasses import replace
from pathlib import Path

from pipeline import api
from pipeline.cli.terminal import Terminal
from pipeline.errors import UserError
from pipeline.results.schema import Config
from pipeline.tracking.address import mask_passwords


def run(words: list[str], terminal: Terminal) -> None:
    from pipeline.config.app import OtherSweeper, hydra_main

    words, folder, name = _split(words)
    if not any(word.startswith("-") for word in words):
        with suppress(OtherSweeper):
            results = api.run(*words, config_dir=folder, config_name=name, observer=terminal)
            return terminal.summary(results)
    hydra_main(lambda config, own: _job(config, own, folder, name), words, folder, name)


def _split(words: list[str]) -> tuple[list[str], Path | None, str]:
    """Take out the flags that bear on a sweep: the other words, the config folder and its name."""
    parser = argparse.ArgumentParser(prog="etasweep run", add_help=False, allow_abbrev=False)
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--config-dir", "-cd", dest="folder")
    either.add_argument("--config-path", "-cp", dest="folder")
    parser.add_argument("--config-name", "-cn", default="config")
    parser.add_argument("--multirun", "-m", "--run", "-r", action="store_true")
    options, rest = parser.parse_known_args(words)
    folder = Path(options.folder).expanduser().resolve() if options.folder else None
    return rest, folder, options.config_name


def _job(config: Config, words: list[str], folder: Path | None, name: str) -> float:
    """One job of another sweeper: a small sweep of its own. Returns the number to minimise."""
    from pipeline.api.stages import start
    from pipeline.config.prepare import prepare

    terminal = Terminal()  # its own, because a launcher may run this in another process
    with terminal.in_charge():
        sweep = prepare([config], words, folder, name)
        results = start(replace(sweep, site=replace(sweep.site, report=False)), api.Observer())
    trials = results.trials
    if len(trials["score_folds"].iloc[0]):
        loss = results.best["val_loss"] if results.best else None
        measure, value = "validation loss", math.inf if loss is None else loss
    else:
        averages = (trials["final_objective"] / trials["scale"])[~trials["diverged"]]
        measure, value = "training objective", min(averages, default=math.inf)
    outcome = "diverged" if value == math.inf else (results.best or trials.iloc[0])["outcome"]
    terminal.say(f"{' '.join(map(mask_passwords, words))}: {outcome}, {measure} {value}")
    return value


def complete(query: list[str], commands: Iterable[str], terminal: Terminal) -> None:
    """Print what may follow on the shell's line. Hydra knows the keys, but not our commands."""
    _, *before, word = re.split(r"\s+", os.environ["COMP_LINE"].lstrip())
    if not before:
        terminal.say("\n".join(commands))
    elif before[0] == "run":
        # Half a line is often no valid command, and an error would be printed into the prompt.
        with redirect_stderr(io.StringIO()), suppress(UserError, SystemExit):
            from pipeline.config.app import hydra_main

            typed, folder, name = _split(before[1:])
            choices = [earlier for earlier in typed if re.fullmatch(r"[\w/]+=\w+", earlier)]
            os.environ["COMP_LINE"] = " ".join(["etasweep", *choices, word])
            hydra_main(lambda *_: math.nan, query, folder, name)
