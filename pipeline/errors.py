"""The one exception that blames the input rather than the program."""

import traceback
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path


class UserError(Exception):
    """A mistake in the user's input. The message names the cause and the remedy."""


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence offering the known names that are closest to a wrong one."""
    by_folded = {option.casefold(): option for option in known}
    close = get_close_matches(name.casefold(), by_folded, n=3, cutoff=0.5)
    if close:
        return f"Did you mean {' or '.join(repr(by_folded[match]) for match in close)}?"
    shown = [repr(option) for option in by_folded.values()]
    return f"Choose from {', '.join(shown[:12])}{', …' if len(shown) > 12 else '.'}"


def own_traceback(error: BaseException) -> str:
    """The traceback of an exception in the user's code, without the lines of etasweep."""
    found, package = traceback.TracebackException.from_exception(error), Path(__file__).parent
    found.stack[:] = (line for line in found.stack if package not in Path(line.filename).parents)
    return "".join(found.format()).rstrip()
