"""Holds the values of a config to their types, and words what is wrong."""

import re
from collections.abc import Sequence
from functools import reduce
from typing import Any

import msgspec

from pipeline.errors import UserError, nearest

_WORDS = {
    "Expected": "give",
    "`int`": "a whole number",
    "`int | str`": "a whole number or auto",
    "`float`": "a number",
    "`bool`": "true or false",
    "Invalid enum value": "give a whole number or auto, not",
}


def typed[T](value: Any, kind: type[T], key: str = "") -> T:
    """`value` as that type, such as 1e3 as 1000. `key` names it, unless it is a whole config."""
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        fault, _, place = str(error).partition(" - at `$")
        path = re.findall(r"\.(\w+)", place)
        if lacking := re.search(r"missing required field `(\w+)`", fault):
            raise UserError(f"The config lacks {'.'.join([*path, lacking[1]])}. Set it.") from None
        fault = reduce(lambda text, pair: text.replace(*pair), _WORDS.items(), fault)
        wrong = f"{key or '.'.join(path)}={reduce(lambda node, name: node[name], path, value)}"
        raise UserError(f"{wrong} is not allowed: {fault.partition(', got')[0]}.") from None


def one_of(key: str, value: object, options: Sequence[str]) -> str:
    if value not in options:
        raise UserError(f"{key}={value} does not exist. {nearest(str(value), options)}")
    return str(value)
