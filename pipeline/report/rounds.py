"""The strip under a panel that shows what each round of the zoom tried."""

import pandas as pd
from matplotlib.axes import Axes

from pipeline.report import canvas
from pipeline.report.scales import Place


def draw_rounds(ax: Axes, rounds: pd.Series, values: pd.Series, x: Place) -> None:
    """Give the foot of `ax` to a row per round: its window, with a tick at each of its values."""
    left, bottom, width, height = ax.get_position().bounds
    ax.set_position((left, bottom + 0.3 * height, width, 0.7 * height))
    strip = ax.figure.add_axes((left, bottom, width, 0.26 * height))
    strip.set_xticks(ax.get_xticks(), [label.get_text() for label in ax.get_xticklabels()])
    strip.set(xlim=ax.get_xlim(), xlabel=ax.get_xlabel())
    ax.set_xlabel("")
    ax.tick_params(labelbottom=False)
    tried = pd.DataFrame({"round": rounds.array, "at": x(values).round(4)}).drop_duplicates()
    ends = tried.groupby("round")["at"].agg(["min", "max"])
    strip.hlines(ends.index, ends["min"], ends["max"], color=canvas.PALE, lw=4)
    strip.plot(tried["at"], tried["round"], "|", color=canvas.INK, ms=4.5)
    last = rounds.max()
    strip.set(ylim=(last + 0.7, -0.7), yticks=range(0, last + 1, last // 4 + 1), ylabel="round")
    strip.grid(False, axis="y")
