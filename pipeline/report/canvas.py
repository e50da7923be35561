"""The look that all figures share: theme, layout, colours and recurring marks."""

import textwrap
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from pipeline.report import text
from pipeline.results.record import OUTCOME_COLOURS

WIDTH = 10.0  # inches
NARROW = 6.6  # leaves room on the page for the caption beside the figure
LETTER = 0.078  # the width of a label's letter
INK, GREY, PALE = "#1f2933", "#7b8794", "#d5dbe1"
# Okabe and Ito's colours without the yellow, which is faint on white, then two of Tol's.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#332288", "#999933")
BLUE, ORANGE, GREEN = COLOURS[:3]
RED = OUTCOME_COLOURS["diverged"]
SIGNED = LinearSegmentedColormap.from_list("signed", [ORANGE, "white", COLOURS[4]])
DASHES = ("-", "--", ":", "-.")

Style = dict[str, Any]

WINNER: Style = {"marker": "*", "ms": 15, "mfc": "#F0E442", "mec": INK, "ls": "", "zorder": 9}
_MARKERS = {"converged": "o", "unfinished": "^", "stalled": "s", "diverged": "X"}
_MARKERS |= {"completed": "o", "pruned": "v", "failed": "P"}
OUTCOMES: dict[str, Style] = {
    outcome: {"marker": _MARKERS.get(outcome, "D"), "color": colour, "label": outcome}
    | {"ls": "", "mec": "w", "mew": 0.4}
    for outcome, colour in OUTCOME_COLOURS.items()
}
START: Style = {"marker": "o", "ms": 7, "mfc": "white", "mec": INK, "ls": "", "zorder": 9}
TRAINING: Style = {"color": GREEN, "ls": "--", "label": "training"}
BAND: Style = {"color": BLUE, "alpha": 0.15, "lw": 0}
RULE: Style = {"color": INK, "ls": "--", "lw": 1}

_UNLABELLED = "_child"  # how matplotlib begins the label of a line that was given none
_THEME = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Helvetica", "Arial"],
    "text.color": INK,
    "text.parse_math": False,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.8,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 9.5,
    "axes.titleweight": "bold",
    "axes.titley": 1.0,  # a fixed position saves measuring every tick label
    "axes.formatter.useoffset": False,
    "axes.prop_cycle": cycler(color=COLOURS),
    "grid.color": "#edf0f3",
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
    "svg.fonttype": "none",  # text stays text, so the viewer's fonts supply every script
    "svg.hashsalt": "etasweep",  # the same record gives the same bytes
}


@contextmanager
def theme() -> Iterator[None]:
    """The report's style, whatever the caller's is, which comes back afterwards."""
    styles: list[Any] = ["default", sns.axes_style("whitegrid"), _THEME]
    with matplotlib.style.context(styles), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def panels(
    number: int = 1,
    *,
    columns: int = 2,
    width: float = WIDTH,
    height: float = 2.7,
    left: float = 0.85,
    right: float = 0.25,
    top: float = 0.65,
    gap: float = 0.9,
) -> tuple[Figure, list[Axes]]:
    """A figure that pyplot knows nothing of, with room for a legend on top. Lengths in inches."""
    columns = min(columns, number)
    rows = -(-number // columns)
    bottom, between = 0.55, 0.9
    total = top + rows * height + (rows - 1) * between + bottom
    each = (width - left - right - (columns - 1) * gap) / columns
    figure = Figure(figsize=(width, total))
    axes = []
    for index in range(number):
        row, column = divmod(index, columns)
        x, y = left + column * (each + gap), total - top - height - row * (height + between)
        axes.append(figure.add_axes((x / width, y / total, each / width, height / total)))
    return figure, axes


def legend(target: Figure | Axes, **options: Any) -> None:
    """A key to the labelled lines that have points: above a figure, or right of one panel."""
    axes = target.axes if isinstance(target, Figure) else [target]
    # Matplotlib's own rule would also drop a user's feature whose name starts with "_".
    lines = {
        str(line.get_label()): line
        for ax in axes
        for line in ax.lines
        if np.size(line.get_xdata()) and not str(line.get_label()).startswith(_UNLABELLED)
    }
    place: Style = {"loc": "upper left", "bbox_to_anchor": (1, 1), "fontsize": 8}
    if isinstance(target, Figure):
        room, widths = 13 * target.get_figwidth(), [text.width(name) + 5 for name in lines]
        columns = len(lines) if sum(widths) < room else max(int(room // max(widths)), 1)
        place = {"loc": "upper center", "ncols": columns, "handlelength": 1.6, "handletextpad": 0.5}
        _make_room(target, 0.42 + 0.2 * -(-len(lines) // max(place["ncols"], 1)))
    if lines:
        target.legend(lines.values(), lines.keys(), columnspacing=1.4, **place | options)


def _make_room(figure: Figure, inches: float) -> None:
    """Grow the figure until there is so much above its panels, for a legend and a line of title."""
    height = figure.get_figheight()
    titles = max(len(ax.get_title("left").splitlines()) for ax in figure.axes)
    spare = (
        height * (1 - max(ax.get_position().y1 for ax in figure.axes)) + (0.22, 0, -0.12)[titles]
    )
    if spare < inches:
        figure.set_figheight(grown := height + inches - spare)
        for ax in figure.axes:
            left, bottom, width, own = ax.get_position().bounds
            ax.set_position((left, bottom * height / grown, width, own * height / grown))


def title(ax: Axes, *parts: str) -> None:
    characters = int(ax.bbox.width / ax.figure.dpi / LETTER)
    lines = textwrap.wrap(", ".join(filter(None, parts)), characters, max_lines=2, placeholder="…")
    ax.set_title("\n".join(lines), fontsize=8 if lines[1:] else 9.5)


def name_rows(ax: Axes, names: Sequence[str], limit: int = 26) -> None:
    """Make the y axis a list: row 0 is on top."""
    ax.set_yticks(range(len(names)), [text.short(name, limit) for name in names])
    ax.set_ylim(len(names) - 0.4, -0.6)


def room_for(names: Iterable[str], limit: int = 26) -> float:
    """The margin, in inches, that `name_rows` needs."""
    return max(0.85, 0.35 + LETTER * max(text.width(text.short(name, limit)) for name in names))


def ramp(steps: int) -> list[Any]:
    """Colours for ordered values, from light to dark."""
    return list(sns.color_palette("viridis_r", as_cmap=True)(np.linspace(1, 0.18, steps)[::-1]))


def series(index: int, **more: Any) -> Style:
    """The style of the index-th of several unordered lines."""
    return {"color": COLOURS[index % len(COLOURS)], "ls": DASHES[index % len(DASHES)]} | more
