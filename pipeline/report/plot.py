"""What a figure function is, built in or the user's own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import pandas as pd

from pipeline.results.record import Record

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Plot:
    """A drawn figure, the words that go with it, and the numbers that it shows.

    Each of `frames` moves some of the figure's artists and returns them: together, an animation.
    """

    title: str
    caption: str
    figure: Figure
    data: pd.DataFrame | None = None
    frames: Sequence[Callable[[], Sequence[Artist]]] = ()
    listed: bool = False
    """Whether the page also shows `data`, as a table."""


class FigureFunction(Protocol):
    def __call__(self, record: Record, /) -> Plot | None:
        """The figure for one data set's part of a sweep, or None if that lacks the data for it."""
