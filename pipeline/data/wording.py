"""Counts and lists in notes and messages."""

from collections.abc import Mapping, Sequence

_SHOWN = 6


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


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
