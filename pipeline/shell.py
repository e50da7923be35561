"""Commands as they are printed for the user to paste."""

import re
import shlex
import sys
from pathlib import Path

_PLAIN_ON_WINDOWS = re.compile(r"[\w=+:./\\-]+")


def command_line(*words: str) -> str:
    """The words, quoted so that this platform's shell passes each on as it is."""
    if sys.platform == "win32":
        return " ".join(map(_for_windows, words))
    return shlex.join(words)


def shortest(path: Path) -> str:
    """From the working folder, if it lies under that."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _for_windows(word: str) -> str:
    """For cmd.exe. PowerShell reads the same, unless a word holds `$`, a backtick or two `%`.

    `subprocess.list2cmdline` is for no shell: it leaves `&`, `|` and `>` bare.
    """
    if _PLAIN_ON_WINDOWS.fullmatch(word):
        return word
    # cmd.exe expands %NAME% even within quotes, but no variable's name holds a quote.
    pieces = word.split("%") if word.count("%") > 1 else [word]
    return "%".join(map(_in_double_quotes, pieces))


def _in_double_quotes(text: str) -> str:
    """A backslash escapes only before a quote, and is doubled there."""
    text = re.sub(r'(\\+)(?="|\Z)', r"\1\1", text)
    return '"' + text.replace('"', '""') + '"'
