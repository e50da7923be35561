"""The rows that each fit trains on and is scored on."""

import pandas as pd

from pipeline.data.wording import count
from pipeline.report import canvas, views
from pipeline.report.plot import Plot
from pipeline.report.text import sentences
from pipeline.results.record import Record
from pipeline.results.schema import Side

_COLOURS = {"trained on": canvas.PALE, "validated on": canvas.BLUE, "tested on": canvas.ORANGE}


def plot(record: Record) -> Plot | None:
    split, refit = record.split, record.summary["refit"]
    if not split["fits"]:
        return None
    rows = [
        {"fit": fit["name"], "trained_on": fit["train"]["rows"], "scored_on": fit["scored"]["rows"]}
        | {"scored_rows": _words(fit["scored"])}
        for fit in split["fits"]
    ]
    if refit:
        rows.append({"fit": "saved model", "trained_on": refit["n_rows"], "scored_on": 0})
    table = pd.DataFrame(rows).fillna("")
    right = canvas.room_for(table["scored_rows"], 60)
    figure, (ax,) = canvas.panels(height=0.26 * len(table), left=1.1, right=right, top=0.4)
    roles = table["fit"].map(lambda name: "tested on" if name == "test" else "validated on")
    ax.barh(table.index, table["trained_on"], color=_COLOURS["trained on"])
    ax.barh(table.index, table["scored_on"], left=table["trained_on"], color=roles.map(_COLOURS))
    for name in dict.fromkeys(["trained on", *roles[table["scored_on"] > 0]]):
        ax.plot([0], [-9], "s", ms=9, color=_COLOURS[name], label=name)
    for row, words in enumerate(table["scored_rows"]):
        ax.text(1.01, row, words, transform=ax.get_yaxis_transform(), va="center")
    canvas.name_rows(ax, list(table["fit"]))
    ax.set(xlabel="rows", xlim=(0, (table["trained_on"] + table["scored_on"]).max()))
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.locator_params(axis="x", integer=True)
    ax.grid(False, axis="y")
    canvas.legend(figure)
    folds = max(map(len, record.trials["score_folds"]))
    shown = table["fit"].str.startswith("fold").sum()
    caption = sentences(split["line"], views.left_out(shown, folds, "folds") if shown else "")
    return Plot("The split", caption, figure, table)


def _words(side: Side) -> str:
    words = count(side["rows"], "row")
    words += f" in {count(side['groups'], 'group')}" if "groups" in side else ""
    return f"{words}: {' to '.join(dict.fromkeys(side['span']))}" if "span" in side else words
