"""Dates as days since 1970-01-01, and times of day as hours."""

import datetime as dt
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pipeline.data.reading.spelling import cell_text

_CLOCK = r"(?:(?:,? |T| at )\d{1,2}(?::\d\d| ?[ap]m).*)?"
_NUMERIC = re.compile(
    rf"(\d{{4}}|\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{{4}}|\d\d?)({_CLOCK})", re.IGNORECASE
)
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_SPELT = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?:{_MONTH}[-/ ]\d{{4}}|\d{{4}}[-/ ]{_MONTH}[-/ ]\d\d?"
    rf"|(?:(?P<first>{_DAY})[-/ ]?{_MONTH}|{_MONTH}[-/ ]{_DAY},?),?[-/ ]?(?P<last>\d{{4}}|\d\d))"
    rf"{_CLOCK}"
    r"|(?:19|20)\d\d[-/](?:0[1-9]|1[0-2])|\d{8}T\d{4,6}Z?",
    re.IGNORECASE,
)
_TIME = re.compile(
    r"([01]?\d|2[0-4])(?::([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?|\.([0-5]\d)\.([0-5]\d))"
    r"(?: ?([ap])m)?",
    re.IGNORECASE,
)


def is_date(cell: Any) -> bool:
    if not isinstance(cell, str):
        return isinstance(cell, dt.date)
    text = cell_text(cell)
    if parts := _NUMERIC.fullmatch(text):
        first, second, third = parts[1], parts[3], parts[4]
        # A version such as 1.2.3 or a time such as 18.00.00 is no date.
        return int(first) > 0 and int(second) > 0 and (len(first) == 4 or len(third) > 1)
    return _SPELT.fullmatch(text) is not None


def is_time(cell: Any) -> bool:
    return isinstance(cell, dt.time) or (
        isinstance(cell, str) and bool(_TIME.fullmatch(cell_text(cell)))
    )


def orders(cells: Sequence[Any]) -> dict[str, int]:
    """The first cell that proves `dmy`, the first that proves `mdy`, the first with `either`."""
    found: dict[str, int] = {}
    for index, cell in enumerate(cells):
        parts = _NUMERIC.fullmatch(cell_text(cell))
        if parts and len(parts[1]) < 4 and int(parts[1]) != int(parts[3]):
            order = "dmy" if int(parts[1]) > 12 else "mdy" if int(parts[3]) > 12 else "either"
            found.setdefault(order, index)
    return found


def days(cells: Sequence[Any], order: str | None) -> np.ndarray:
    """NaN where a cell is no date. A date with a time zone counts in UTC."""
    texts = [_unambiguous(cell_text(cell), order) if is_date(cell) else None for cell in cells]
    stamps = pd.to_datetime(texts, format="mixed", utc=True, errors="coerce")
    since = stamps.tz_localize(None).as_unit("us").to_numpy() - np.datetime64("1970-01-01", "us")
    return since / np.timedelta64(1, "D")


def hours(cells: Sequence[Any]) -> np.ndarray:
    """NaN where a cell is no time of day."""
    result = np.full(len(cells), np.nan)
    for index, cell in enumerate(cells):
        if parts := _TIME.fullmatch(cell_text(cell)):
            hour = int(parts[1])
            if parts[6]:
                hour = hour % 12 + (12 if parts[6] in "pP" else 0)
            minutes, seconds = parts[2] or parts[4], parts[3] or parts[5] or 0
            result[index] = hour + int(minutes) / 60 + float(seconds) / 3600
    return result


def _unambiguous(text: str, order: str | None) -> str:
    """The date with a year of four digits, which comes first unless the month is a name.

    pandas takes `dayfirst` as a mere hint, and chooses a century by today's date.
    """
    if parts := _NUMERIC.fullmatch(text):
        fields = parts[1], parts[3], parts[4]
        named = dict(zip("ymd" if len(parts[1]) == 4 else order or "dmy", fields, strict=True))
        month, day = int(named["m"]), int(named["d"])
        return f"{_full_year(named['y'])}-{month:02}-{day:02}{parts[5]}" if month <= 12 else ""
    parts = _SPELT.fullmatch(text)
    if parts is None or len(parts["last"] or "") != 2:
        return text
    year = "first" if order == "ymd" and (parts["first"] or "").isdecimal() else "last"
    return text[: parts.start(year)] + _full_year(parts[year]) + text[parts.end(year) :]


def _full_year(digits: str) -> str:
    return digits if len(digits) == 4 else str(int(digits) + (1900 if int(digits) >= 69 else 2000))
