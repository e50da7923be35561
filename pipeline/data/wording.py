"""Counts and lists in notes and messages."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

ABSENT = "–"
_SHOWN = 6


def number(value: Any, digits: int = 3) -> str:
    """`digits` significant digits, whole below a billion, and in a form that `eta=` accepts."""
    if value is None or value != value:
        return ABSENT
    if 10**digits - 0.5 <= abs(value) < 1e9:
        return f"{value:.0f}"
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{value:.{digits}g}")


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
