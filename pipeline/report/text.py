"""Numbers and names as people read them."""

from collections.abc import Iterable
from os.path import commonprefix
from typing import Any

import pandas as pd

from pipeline.data.wording import ABSENT, number


def cell(value: Any, digits: int = 4, beside: float | None = None) -> str:
    """Any setting or result as text."""
    if pd.api.types.is_bool(value):
        return str(value).lower()
    if value is None or pd.api.types.is_float(value):
        return number(value, digits, beside)
    return ABSENT if value is pd.NA else str(value)


def span(values: "pd.Series[float]", digits: int = 3) -> str:
    least, greatest = number(values.min(), digits), number(values.max(), digits)
    return least if least == greatest else f"{least} to {greatest}"


def listing(items: Iterable[str]) -> str:
    *head, last = items
    return f"{', '.join(head)} and {last}" if head else last


def short(name: str, limit: int = 26) -> str:
    """One line of at most `limit` characters. The end is kept: it holds an indicator's level."""
    name = " ".join(name.split())
    return name if len(name) <= limit else f"{name[: limit - 11]}…{name[-10:]}"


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
            rest = name[at : at + limit - 10]
            label = f"{name[:8]}…{rest}{'…' * (at + len(rest) < len(name))}"
        found.append(f"{label[: limit - 5]} ({len(found) + 1})" if label in found else label)
    return found


def sentences(*parts: str) -> str:
    return " ".join(part for part in parts if part)
