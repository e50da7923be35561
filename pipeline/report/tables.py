"""The tables on a sweep's page."""

from pathlib import Path

import pandas as pd

from pipeline.data.export import write_csv
from pipeline.report import views
from pipeline.results.files import atomic
from pipeline.results.record import Record

_ROWS = 10
_RESULTS = ("outcome", "epochs", "train_loss", "val_loss", "val_se", "nonzeros")


def write_table(table: pd.DataFrame, path: Path) -> None:
    with atomic(path) as scratch:
        write_csv(table, scratch)


def best_trials(record: Record) -> pd.DataFrame:
    """The winner and the runners-up. Where λ varies, trials that share one count as one."""
    trials = views.ranked(record)
    if trials["lambda"].nunique() >= _ROWS:
        trials = trials.drop_duplicates(["window", "lambda"])
    swept = [key for key in record.summary["swept"] if record.trials[key].nunique(dropna=False) > 1]
    score = [] if trials["score"].equals(trials["val_loss"]) else ["score"]
    zoomed = ["round"] if record.trials["round"].any() else []
    columns = dict.fromkeys(["trial", *zoomed, "eta", "lambda", *swept, *_RESULTS, *score])
    return trials.head(_ROWS)[list(columns)].dropna(axis="columns", how="all")


def rounds(record: Record) -> pd.DataFrame:
    """What each round of the zoom tried in each window, and the best score up to then."""
    zoom, own = record.summary["zoom"], set(record.trials["window"])
    names = {window["window"]: window["label"] for window in zoom["windows"]}
    rows = [
        {"window": names[row["window"]], "round": row["round"], "trials": row["trials"]}
        | dict(zip(("eta_from", "eta_to"), row["eta"], strict=True))
        | dict(zip(("lambda_from", "lambda_to"), row["lambda"], strict=True))
        | {"best_score": row["best_score"]}
        for row in sorted(zoom["rounds"], key=lambda row: (row["window"], row["round"]))
        if row["window"] in own
    ]
    table = pd.DataFrame(rows)
    return table if len(own) > 1 else table.drop(columns="window", errors="ignore")
