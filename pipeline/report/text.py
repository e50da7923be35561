"""Numbers and names as people read them."""

import re
from collections.abc import Iterable
from typing import Any

import pandas as pd

ABSENT = "–"


def number(value: Any, digits: int = 3) -> str:
    """`digits` significant digits, whole below a million, and in a form that `eta=` accepts."""
    if pd.isna(value):
        return ABSENT
    if 10**digits - 0.5 <= abs(value) < 1e6:
        return f"{value:.0f}"
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{value:.{digits}g}")


def cell(value: Any, digits: int = 4) -> str:
    """Any setting or result as text."""
    if pd.api.types.is_bool(value):
        return str(value).lower()
    if value is None or pd.api.types.is_float(value):
        return number(value, digits)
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


def sentences(*parts: str) -> str:
    return " ".join(part for part in parts if part)
