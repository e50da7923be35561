"""How a part's number is swept and zoomed. A part states it with `Annotated`."""

import math
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Scale:
    kind: Literal["log", "linear", "near_one"]
    """`near_one` is logarithmic in 1 − x, as suits a decay."""
    bounds: tuple[float, float]
    """The zoom passes neither."""
    auto: tuple[float, float]
    """The range that `auto` starts from."""
    whole: bool = False
    unit: Literal["rows", "target"] | None = None
    """Whether the count of training rows bounds it too, or `auto` and the bounds count in the
    target's spread."""


DECAY = Scale("near_one", (0.0, 0.9999), (0.5, 0.99))
BATCH = Scale("log", (1, math.inf), (1, 256), whole=True, unit="rows")
