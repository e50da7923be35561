"""Counts and lists in notes and messages."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

ABSENT = "–"
_SHOWN = 6


def number(value: Any, digits: int = 3, beside: float | None = None) -> str:
    """`digits` significant digits, in a form that `eta=` accepts.

    It is whole below a billion, unless it stands `beside` a larger one, as an error does.
    """
    if value is None or value != value:
        return ABSENT
    if 10**digits - 0.5 <= abs(value) and max(abs(value), abs(beside or 0)) < 1e9:
        return f"{value:.0f}"
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{value:.{digits}g}")


def with_error(value: float, error: float | None) -> str:
    return number(value, 4) + (f" ± {number(error, beside=value)}" if error else "")


def count(times: int, noun: str) -> str:
    return f"{times:,} {noun}{'' if times == 1 else 's'}"


def quoted(text: object) -> str:
    shown = str(text)
    return repr(shown if len(shown) <= 60 else f"{shown[:60]}…")


def listing(names: Sequence[str] | Mapping[str, str]) -> str:
    """The first few names, each with its detail if there is one, and how many more there are."""
    details = names if isinstance(names, Mapping) else {}
    shown = [quoted(n) + (f" ({details[n]})" if details.get(n) else "") for n in [*names][:_SHOWN]]
    more = f" and {len(names) - _SHOWN:,} more" if len(names) > _SHOWN else ""
    return ", ".join(shown) + more


def note(template: str, names: Sequence[str] | Mapping[str, str]) -> list[str]:
    """One sentence about a group of columns, or none if the group is empty."""
    return (
        [template.format(columns=count(len(names), "column"), names=listing(names))]
        if names
        else []
    )
