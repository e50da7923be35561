"""The `etasweep` command: parse, call the interface, print."""

import argparse
import atexit
import gc
import os
import re
import signal
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path

from pipeline.cli import commands
from pipeline.cli.run import complete, run
from pipeline.cli.terminal import Terminal
from pipeline.errors import UserError
from pipeline.tracking.address import conceal

_SWEEP = "a sweep's folder, name or MLflow run id"
_WORDS = {
    "list": ("KEY=VALUE", "as in tags.team=vision, solver=gd,adam or data.path=houses.csv"),
    "delete": ("SWEEP", _SWEEP),
}
_COMMANDS = {
    "run": ("[KEY=VALUE ...]", "run a sweep; `etasweep run --help` lists the keys"),
    "ui": ("[SWEEP] [--port N]", "start the MLflow UI and print the link to a sweep's trials"),
    "report": ("[SWEEP ...]", "build the report again; several sweeps give one comparison"),
    "predict": ("[SWEEP] FILE [--out OUT.csv]", "apply a sweep's winner to new rows"),
    "rerun": ("[SWEEP]", "replay a sweep and compare: exit 0 if it is reproduced, 1 if not"),
    "resume": ("[SWEEP]", "finish an interrupted sweep, and log what MLflow still lacks"),
    "extend": ("[SWEEP] KEY=VALUE ...", "add values to a sweep, and run only the missing trials"),
    "list": ("[KEY=VALUE ...]", "list the sweeps so far, or those with these tags and settings"),
    "delete": ("SWEEP ... [--yes]", "delete sweeps, with their runs, models and views in MLflow"),
}
_MOST_NAMES = {"list": 0, "predict": 2, "report": sys.maxsize, "delete": sys.maxsize}  # or else 1
_CHANGE = re.compile(r"[a-z_][a-z\d_]*(\.[\w.-]*)?=.*", re.DOTALL)
# New objects between two searches for cycles. At Python's 700, the imports and the rows for MLflow
# set off hundreds of searches that find nothing.
_GC_THRESHOLD = 100_000


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status 2 is a mistake in the input, 3 a failure of the code, and 130 an interruption."""
    if argv is None:  # the process is the command's own
        gc.set_threshold(_GC_THRESHOLD)
        atexit.register(gc.freeze)  # spares the last search, through all that was imported
    words = list(sys.argv[1:] if argv is None else argv)
    terminal = Terminal()
    # Shells give Hydra's flag for tab completion before any command.
    if words[:1] == ["-sc"]:
        if "COMP_LINE" in os.environ:
            complete(words, _COMMANDS, terminal)
            return 0
        words.insert(0, "run")
    command = _parser().parse_args([conceal(words[0]) if words else "--help"]).command
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with terminal.in_charge():
            if command == "run":
                run(words[1:], terminal)
                return 0
            action = commands.list_ if command == "list" else getattr(commands, command)
            return action(_arguments(command, words[1:]), terminal) or 0
    except (UserError, OSError) as error:
        terminal.fail(f"Error: {error}")
        return 2
    except KeyboardInterrupt:
        terminal.fail("Interrupted.")
        return 130
    except Exception:  # Python's own status would be 1, which says that a rerun differs
        traceback.print_exc()
        return 3


def _parser() -> argparse.ArgumentParser:
    listing = "\n".join(f"  {name:9}{summary}" for name, (_, summary) in _COMMANDS.items())
    parser = argparse.ArgumentParser(
        prog="etasweep",
        usage="etasweep COMMAND ...",
        description=f"Find the step size and penalty for your model.\n\ncommands:\n{listing}",
        epilog="example:\n  etasweep run data.path=houses.csv data.target=price",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=_COMMANDS, metavar="COMMAND", help=argparse.SUPPRESS)
    return parser


def _arguments(command: str, words: list[str]) -> commands.Arguments:
    usage, summary = _COMMANDS[command]
    parser = argparse.ArgumentParser(
        prog=f"etasweep {command}",
        usage=f"etasweep {command} {usage} [output_dir=FOLDER]",
        description=summary,
    )
    metavar, meaning = _WORDS.get(command, ("SWEEP", f"{_SWEEP}; by default the newest"))
    parser.add_argument("words", nargs="*", metavar=metavar, help=meaning)
    if command == "delete":
        parser.add_argument("--yes", action="store_true", help="do not ask first")
    if command == "ui":
        parser.add_argument("--port", type=int, default=5000, help="tried first (default 5000)")
    if command == "extend":
        parser.add_argument("--config-dir", help="a folder with your own options")
    if command == "predict":
        parser.add_argument("--out", help="the CSV file to write (default: standard output)")
        parser.add_argument("--winner", type=int, help="which one, if there are several data sets")
        parser.add_argument("--trial", help="a trial's number, or 1se, in place of the winner")
        parser.add_argument("--threshold", type=float, help="of the positive class (default 0.5)")
    # A message may quote a word, so only tracking.uri keeps its credentials.
    words = [word if word.startswith("tracking.uri=") else conceal(word) for word in words]
    given = parser.parse_intermixed_args(words, commands.Arguments())
    changes = [w for w in given.words if _CHANGE.fullmatch(w) and not Path(w).is_file()]
    given.changes = dict(word.split("=", 1) for word in changes)
    given.names = [word for word in given.words if word not in changes]
    if surplus := given.names[_MOST_NAMES.get(command, 1) :]:
        raise UserError(f"{surplus[0]!r} is one argument too many. See --help.")
    return given
