"""A range of one of a part's numbers, such as `solver.beta=0.5..0.99`, and how it is refined.

Each scale maps its numbers to a logarithmic axis, so that the rule for η and λ serves them too.
"""

import inspect
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pipeline.core.scale import Scale
from pipeline.core.signatures import signature_of
from pipeline.errors import UserError
from pipeline.sweep.axis import ETA, PLAIN, Axis, parse_value, refine, rounded

_LEAST_VALUES = 4
_AXIS = replace(ETA, resolution=1.4, reach=(4.0,))


@dataclass(frozen=True)
class Span:
    scale: Scale
    ends: tuple[float, float] | None
    """None for `auto`."""
    count: int | None = None
    base: float = 10.0

    def fitted(self, rows: int, spread: Callable[[], float]) -> Span:
        """With ends and bounds that are plain numbers. `spread` gives the target's."""
        scale = self.scale
        unit = 10.0 ** round(math.log10(spread() or 1.0)) if scale.unit == "target" else 1.0
        low, high = self.ends or (unit * end for end in scale.auto)
        bounds = min(low, unit * scale.bounds[0]), max(high, unit * scale.bounds[1])
        if scale.unit == "rows":
            low, high, bounds = min(low, rows), min(high, rows), (bounds[0], rows)
        return replace(self, scale=replace(scale, bounds=bounds), ends=(low, high))

    def first(self) -> list[float]:
        assert self.ends
        low, high = map(self.warped, self.ends)
        count = self.count or max(round(math.log(high / low, self.base)) + 1, _LEAST_VALUES)
        inner = map(self.plain, np.geomspace(low, high, count)[1:-1].tolist())
        ends = (round(end) if self.scale.whole else rounded(end) for end in self.ends)
        return sorted({*ends, *inner})

    def further(
        self, tried: Sequence[float], best: float, level: Callable[[float], bool]
    ) -> list[float]:
        """Past an edge that is as good as the best, or else beside the best."""
        value = {self.warped(x): x for x in sorted(tried)}
        at = self.warped(best)

        def promising(edge: float) -> bool:
            """Close values score alike anywhere, so only a wide flat stretch ends the growth."""
            far = [x for x in value if max(x / edge, edge / x) > 0.9 * _AXIS.reach[0]]
            flat = any(value[x] == best or level(value[x]) for x in far)
            free = value[edge] not in self.scale.bounds
            return (edge == at or level(value[edge])) and free and not flat

        found = refine(_AXIS, list(value), at, promising, lambda other: level(value[other]))
        return sorted({*map(self.plain, found)} - {*tried})

    def warped(self, x: float) -> float:
        low, high = self.scale.bounds
        if self.scale.kind == "linear":
            return 100 ** ((x - low) / (high - low))
        return 1 / (1 - x) if self.scale.kind == "near_one" else x

    def plain(self, warped: float) -> float:
        """The inverse, within the bounds, and with no more digits than the steps between values."""
        (low, high), kind = self.scale.bounds, self.scale.kind
        digits = 3 if self.count else 2
        if kind == "linear":
            x = round(
                low + (high - low) * math.log(warped, 100), digits - round(math.log10(high - low))
            )
        else:
            x = (
                rounded(1 - rounded(1 / warped, digits))
                if kind == "near_one"
                else rounded(warped, digits)
            )
        return round(min(max(warped, low), high)) if self.scale.whole else min(max(x, low), high)


def is_range(given: object) -> bool:
    return isinstance(given, str) and (given == "auto" or ".." in given)


def parse_span(key: str, given: str, part: Any) -> Span | None:
    """None where `part` takes no number under this key, and so means the text itself."""
    group, _, name = key.partition(".")
    signature = signature_of(part) if group == "args" else inspect.signature(part, eval_str=True)
    parameter = signature.parameters.get(name)
    notes = getattr(parameter and parameter.annotation, "__metadata__", ())
    scale = next((note for note in notes if isinstance(note, Scale)), None)
    if given == "auto":
        return Span(scale, None) if scale else None
    kinds = {parameter.annotation, type(parameter.default)} if parameter else set()
    if group == "args":
        kinds = _kinds_of_an_argument(given, kinds)
    if not (scale or kinds & {int, float}):
        return None
    axis = Axis(key, rf"{PLAIN}(?P<unit>)", "a number, or a range such as 0.5..0.9:5", True, 1)
    span, counted, count = given.replace(" ", "").partition(":")
    (low, base), (high, _) = (parse_value(axis, end, given) for end in span.split("..", 1))
    ends = low.number, high.number
    if counted and not (count.isdecimal() and 2 <= int(count) <= 1000):
        raise UserError(
            f"{key}={given}: the count after ':' must be a whole number from 2 to 1,000."
        )
    if ends[0] >= ends[1]:
        raise UserError(f"{key}={given} is an empty range. It must run upwards.")
    scale = scale or Scale("log" if ends[0] else "linear", ends, ends, whole=float not in kinds)
    if scale.kind == "log" and not ends[0]:
        raise UserError(f"{key}={given} must start above 0.")
    if scale.whole and not all(end.is_integer() for end in ends):
        raise UserError(f"{key}={given} must run between whole numbers.")
    return Span(scale, ends, int(count) if counted else None, base)


def _kinds_of_an_argument(given: str, declared: set[object]) -> set[object]:
    """A user's function seldom states its types, so the spelling counts too: 16..256 is whole."""
    if not re.match(rf"{PLAIN}\.\.", given):
        return set()
    is_whole = re.fullmatch(r"\d+\.\.\d+(:\d+)?", given) and given.partition(":")[0] != "0..1"
    return {int} if is_whole and not declared & {float, "float"} else {float}
