"""Where a function's starts end: in which minimum, how low, and how well they validate."""

import numpy as np
import pandas as pd

from pipeline.data.wording import count
from pipeline.report import canvas, views
from pipeline.report.plot import Plot
from pipeline.report.scales import fitting_axis
from pipeline.report.text import distinct, sentences
from pipeline.results.record import Record
from pipeline.results.starts import found_by

_WINDOWS, _TOLD = 8, 4
_ENDS: dict[str, canvas.Style] = {
    "the lowest minimum": {"color": canvas.BLUE, "marker": "o"},
    "a higher minimum": {"color": canvas.GREEN, "marker": "D"},
    "a saddle": {"color": canvas.ORANGE, "marker": "s"},
    "not converged": {"color": canvas.GREY, "marker": "^"},
}


def plot(record: Record) -> Plot | None:
    if (starts := record.starts) is None:
        return None
    starts = starts[starts["trial"].isin(record.trials["trial"])]
    table = record.trials.join(starts.set_index("trial")[["minimum", "lowest"]], how="inner")
    leads = table.sort_values("window").drop_duplicates("window")
    if len(table) == len(leads) and not views.varying(table, [*table.filter(regex="^init")]):
        return None
    names = [name or "all starts" for name in views.labels(leads, views.window_settings(record))]
    windows = dict(zip(leads["window"], distinct(names, 40), strict=True))
    shown = dict(list(windows.items())[:_WINDOWS])
    table = _placed(table[table["window"].isin(shown)], list(shown))
    columns = {"final_objective": "value at the end", "epochs": "epochs used"}
    if table["val_loss"].notna().any():
        columns = {"train_loss": "training loss", "val_loss": "validation loss"}
    left = canvas.room_for(shown.values(), 40)
    figure, axes = canvas.panels(2, height=0.8 + 0.45 * len(shown), left=left, gap=0.45)
    for ax, (column, label) in zip(axes, columns.items(), strict=True):
        # Starts in one minimum differ by rounding, which must not fill the axis.
        table[column] = [float(f"{value:.5g}") for value in table[column]]
        x = fitting_axis(ax.xaxis, table[column], label)
        for end, style in _ENDS.items():
            rows = table[table["end"] == end]
            ax.plot(x(rows[column]), rows["row"], label=end, ls="", mec="white", **style)
        canvas.name_rows(ax, [*shown.values()] if ax is axes[0] else [""] * len(shown), 40)
        ax.grid(False, axis="y")
    canvas.legend(figure)
    caption = sentences(
        "Each point is one start, at the best η and λ of its row.",
        *(_sentence(record, starts, window, name) for window, name in [*shown.items()][:_TOLD]),
        views.left_out(len(shown), len(windows)),
    )
    data = table[["window", "trial", "init", "seed", "end", "minimum", *columns]]
    return Plot("The starts", caption, figure, data)


def _placed(table: pd.DataFrame, windows: list[int]) -> pd.DataFrame:
    """With each start's kind of end, and its height: the seeds of a row lie one above another."""
    table = table[~table["diverged"]].sort_values(["window", "seed"])
    seeds = table.groupby("window")["seed"]
    spread = (seeds.cumcount() + 0.5) / seeds.transform("size") - 0.5
    ends = [table["lowest"], table["minimum"] > 0, table["saddle"]]
    return table.assign(
        row=table["window"].map(windows.index) + 0.7 * spread,
        end=np.select(ends, [*_ENDS][:3], "not converged"),
    )


def _sentence(record: Record, starts: pd.DataFrame, window: int, name: str) -> str:
    own = starts[starts["window"] == window]
    subject = f"With {name}, the" if starts["window"].nunique() > 1 else "The"
    if len(own) > 1:
        return f"{subject} {count(len(own), 'start')} {found_by(own, record.trials)}."
    return (
        f"{subject} one start rests on a saddle."
        if record.trials["saddle"][own["trial"]].all()
        else ""
    )
