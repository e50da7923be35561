"""Checks of one key's value."""

import math
from collections.abc import Sequence
from typing import Any

from pipeline.errors import UserError, nearest


def real(key: str, value: Any) -> float:
    if type(value) not in (int, float) or not 0 <= value < math.inf:
        raise UserError(f"{key}={value} must be a number from 0.")
    return float(value)


def whole(key: str, value: Any, least: int, most: int = 2**63 - 1) -> int:
    if type(value) not in (int, float) or not least <= value <= most or value % 1:
        limit = f" to {most:,}" if most < 2**63 - 1 else ""
        raise UserError(f"{key}={value} must be a whole number from {least}{limit}.")
    return int(value)


def one_of(key: str, value: Any, options: Sequence[str]) -> str:
    if value not in options:
        raise UserError(f"{key}={value} does not exist. {nearest(str(value), options)}")
    return str(value)


def switch(key: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise UserError(f"{key}={value} must be true or false.")
    return value
