"""Numbers and names as people read them."""

from collections.abc import Iterable
from os.path import commonprefix
from typing import Any
from unicodedata import east_asian_width

import pandas as pd

from pipeline.data.wording import ABSENT, number


def cell(value: Any, digits: int = 4, beside: float | None = None) -> str:
    """Any setting or result as text."""
    if pd.api.types.is_bool(value):
        return str(value).lower()
    if value is None or pd.api.types.is_float(value):
        return number(value, digits, beside)
    return ABSENT if value is pd.NA else str(value)


def span(values: pd.Series[float], digits: int = 3) -> str:
    least, greatest = number(values.min(), digits), number(values.max(), digits)
    return least if least == greatest else f"{least} to {greatest}"


def listing(items: Iterable[str]) -> str:
    *head, last = items
    return f"{', '.join(head)} and {last}" if head else last


def width(text: str) -> int:
    """In Latin letters. An East Asian one counts as two."""
    return sum(2 if east_asian_width(letter) in "WF" else 1 for letter in text)


def _start(text: str, limit: int) -> str:
    text = text[:limit]
    while width(text) > limit:
        text = text[:-1]
    return text


def short(name: str, limit: int = 26) -> str:
    """One line of at most this `width`. The end is kept: it holds an indicator's level."""
    name = " ".join(name.split())
    if width(name) <= limit:
        return name
    end = _start(name[::-1], 2 * limit // 5)[::-1]
    return f"{_start(name, limit - 1 - width(end))}…{end}"


def distinct(names: Iterable[str], limit: int = 26) -> list[str]:
    """Each name made `short`, but so that it keeps the part by which it differs from others."""
    names, found = [" ".join(name.split()) for name in names], list[str]()
    cut = [short(name, limit) for name in names]
    for name, label in zip(names, cut, strict=True):
        if twins := [
            other for other, same in zip(names, cut, strict=True) if same == label and other != name
        ]:
            at = max(len(commonprefix([name, twin])) for twin in twins)  # noqa: RUF071 - no paths
            at = max(name.rfind(" ", 0, at) + 1, at - 6)
            rest = _start(name[at:], limit - 10)
            label = f"{_start(name, 8)}…{rest}{'' if name.endswith(rest) else '…'}"
        if label in found:
            label = f"{_start(label, limit - 5)} ({len(found) + 1})"
        found.append(label)
    return found


def sentences(*parts: str) -> str:
    return " ".join(part for part in parts if part)
