"""The keys that the zoom moves: the values that they are given, and how those are refined."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pipeline.errors import UserError

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
PLAIN = rf"(?P<number>{_NUMBER})(?:\*\*(?P<power>{_NUMBER}))?"
PARABOLA = 8.0
"""Between three even points, a parabola dips by at most 1/8 of its rise to an outer one."""


@dataclass(frozen=True)
class Axis:
    """A key on a logarithmic scale."""

    name: str
    syntax: str
    """Of one value, with the groups `number`, `power` and `unit`."""
    examples: str
    takes_zero: bool
    resolution: float
    """The ratio below which two neighbours need nothing between them."""
    reach: tuple[float, ...] = (10.0,)
    """The factors by which one round goes past an edge."""
    low: float = 0.0
    high: float = math.inf
    """Refining passes neither."""

    def between(self, one: float, other: float) -> list[float]:
        if max(one, other) <= self.resolution * min(one, other):
            return []
        return [one * (other / one) ** (i / 3) for i in (1, 2)]


ETA = Axis(
    "eta",
    rf"{PLAIN}(?P<unit>/L)?",
    "a number, auto, a range such as 1e-5..1 or 1e-3..1:20, or a value such as 1.99/L",
    takes_zero=False,
    resolution=1.2,
)
LAMBDA = Axis(
    "lambda",
    rf"(?:{PLAIN})?(?P<unit>(?:^|(?<=[\d.])\*)lambda_max)?",
    "a number, auto, a range such as 1e-5..1e5, or a value such as 0.5*lambda_max",
    takes_zero=True,
    resolution=1.1,
)


def refine(
    axis: Axis,
    tried: Sequence[float],
    best: float,
    promising: Callable[[float], bool],
    level: Callable[[float], bool] = lambda neighbour: False,
) -> list[float]:
    """Values past each promising edge of the ascending `tried`, or else in the gaps beside `best`.

    The gaps stay as they are once both neighbours are `level` with the best.
    """
    low, high, beyond = tried[0], tried[-1], []
    if promising(low):
        beyond += [low / factor for factor in axis.reach if low / factor > axis.low]
    if promising(high):  # one value may pass the upper bound, so that the bound itself is covered
        beyond += [high * f for f in axis.reach if high * f / axis.reach[0] < axis.high]
    beside = adjacent(tried, best)
    if beyond or all(map(level, beside)):
        return beyond
    return [x for other in beside for x in axis.between(best, other) if axis.low < x < axis.high]


def adjacent(values: Sequence[float], one: float) -> list[float]:
    """The values just before and just after this one, as far as it has any."""
    place = values.index(one)
    return [*values[max(place - 1, 0) : place], *values[place + 1 : place + 2]]


def filled(one: float, other: float, ratio: float) -> list[float]:
    """The fewest even values between two, such that neighbours are within this ratio."""
    pieces = math.ceil(abs(math.log(other / one, ratio)))
    return [one * (other / one) ** (i / pieces) for i in range(1, pieces)]


def rounded(number: float, digits: int = 12) -> float:
    """Without the rounding error of the arithmetic that made it: 0.3, not 0.30000000000000004."""
    return float(f"{number:.{digits}g}")


@dataclass(frozen=True)
class Value:
    number: float
    relative: bool = False

    def at(self, unit: float) -> float:
        return self.number * unit if self.relative else self.number


@dataclass(frozen=True)
class LogRange:
    low: Value
    high: Value
    count: int | None = None
    base: float = 10.0
    """Without a count, the ratio between neighbours."""

    def size(self, unit: float) -> int:
        low, high = self.low.at(unit), self.high.at(unit)
        if not 0 < low <= high:
            raise UserError(
                f"The range from {low:g} to {high:g} is empty. "
                "A range runs upwards, from a value above 0."
            )
        steps = (math.log(high) - math.log(low)) / math.log(self.base)
        return self.count or max(round(steps), low < high) + 1

    def at(self, unit: float) -> list[float]:
        size = self.size(unit)
        shared = unit if self.low.relative and self.high.relative else 1.0
        low, high = (math.log10(end.at(unit) / shared) for end in (self.low, self.high))
        step = (high - low) / max(size - 1, 1)
        return [rounded(10 ** (low + i * step)) * shared for i in range(size)]


@dataclass(frozen=True)
class Values:
    """Relative values count in a unit that the data sets: 1/L for η, λ_max for λ."""

    items: tuple[Value | LogRange, ...] = ()
    auto: bool = False

    @property
    def movable(self) -> bool:
        return self.auto or any(isinstance(item, LogRange) for item in self.items)

    @property
    def relative(self) -> list[bool]:
        """For each value and each end of a range."""
        ends = ((i.low, i.high) if isinstance(i, LogRange) else (i,) for i in self.items)
        return [end.relative for pair in ends for end in pair]

    def least_size(self) -> int:
        """A lower bound that needs no data."""
        ranges = [item for item in self.items if isinstance(item, LogRange)]
        sizes = (r.size(1.0) if r.low.relative == r.high.relative else r.count or 1 for r in ranges)
        return self.auto + len(self.items) - len(ranges) + sum(sizes)

    def values(self, unit: float, auto: Sequence[float]) -> list[float]:
        values = list(auto) if self.auto else []
        for item in self.items:
            values += item.at(unit) if isinstance(item, LogRange) else [item.at(unit)]
        return list(dict.fromkeys(values))


def parse_values(axis: Axis, given: object) -> Values:
    entries = given if isinstance(given, list) else [given]
    if not entries:
        raise UserError(f"{axis.name} has no values. Give {axis.examples}.")
    items = tuple(_item(axis, str(entry).replace(" ", "")) for entry in entries if entry != "auto")
    return Values(items, "auto" in entries)


def _item(axis: Axis, text: str) -> Value | LogRange:
    if ".." not in text:
        return parse_value(axis, text, text)[0]
    span, counted, count = text.partition(":")
    (low, base), (high, _) = (parse_value(axis, end, text) for end in span.split("..", 1))
    if counted and not (count.isdecimal() and int(count) >= 2):
        raise UserError(f"{axis.name}={text}: the count after ':' must be a whole number from 2.")
    if low.number == 0 or (low.relative == high.relative and low.number > high.number):
        raise UserError(f"{axis.name}={text} is an empty range. It must run upwards, from above 0.")
    return LogRange(low, high, int(count) if counted else None, base)


def parse_value(axis: Axis, text: str, whole: str) -> tuple[Value, float]:
    """The value, and the base if it is written as a power."""
    match = re.fullmatch(axis.syntax, text)
    if not text or not match:
        raise UserError(f"{axis.name}={whole} is not understood. Give {axis.examples}.")
    number, base = float(match["number"] or 1), 10.0
    if match["power"] and number > 0:
        base = number if number > 1 else base
        try:
            number **= float(match["power"])
        except OverflowError:
            number = math.inf
    if not 0 <= number < math.inf or (number == 0 and not axis.takes_zero):
        least = "0 or more" if axis.takes_zero else "above 0"
        raise UserError(
            f"{axis.name}={whole} is not allowed: {axis.name} must be finite and {least}."
        )
    return Value(number, bool(match["unit"])), base
