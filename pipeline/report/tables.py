"""The tables on a sweep's page."""

from pathlib import Path

import pandas as pd

from pipeline.data.export import write_csv
from pipeline.report import views
from pipeline.results import ranking
from pipeline.results.files import atomic
from pipeline.results.record import Record
from pipeline.results.scores import metric_of

_ROWS = 10
_RESULTS = ("outcome", "epochs", "train_loss", "val_loss", "val_se", "nonzeros")


def write_table(table: pd.DataFrame, path: Path) -> None:
    with atomic(path) as scratch:
        write_csv(table, scratch)


def best_trials(record: Record) -> pd.DataFrame:
    """The winner and the runners-up. Where λ varies, trials that share one count as one."""
    trials = ranking.ranked(record)
    if record.task == "loop":
        keys = [key for key in record.summary["swept"] if key != "budget"]
        results = "outcome", "epochs", "seconds", metric_of(record.config).column, "train_loss"
        shown = trials.head(_ROWS).filter([*dict.fromkeys(["trial", *keys, *results])])
        return shown.dropna(axis="columns", how="all")
    # A guided trial is ranked by its optimum, and is no runner-up unless it got there.
    short = trials["window"].isin(views.guides(record)) & (trials["outcome"] != "converged")
    trials = trials[~short | trials.index.isin(ranking.chosen(record, trials).index)]
    if trials["lambda"].nunique() >= _ROWS:
        trials = trials.drop_duplicates(["window", "lambda"])
    trials = trials.head(_ROWS)
    swept = views.varying(record.trials, record.summary["swept"])
    swept += views.varying(trials, ["solver"])  # a guide's is not swept, but explains a missing η
    score = [] if trials["score"].equals(trials["val_loss"]) else ["score"]
    zoomed = ["round"] if record.trials["round"].any() else []
    columns = dict.fromkeys(["trial", *zoomed, "eta", "lambda", *swept, *_RESULTS, *score])
    return trials[list(columns)].dropna(axis="columns", how="all")


def rounds(record: Record) -> pd.DataFrame:
    """What each round of the zoom tried in each window, and the best score up to then."""
    firsts = record.trials.drop_duplicates("window")
    labels = views.labels(firsts, [*views.settings(record), "solver"])
    names = dict(zip(firsts["window"], labels, strict=True))
    rows = [
        {"window": names[row["window"]], "round": row["round"], "trials": row["trials"]}
        | dict(zip(("eta_from", "eta_to"), row["eta"], strict=True))
        | dict(zip(("lambda_from", "lambda_to"), row["lambda"], strict=True))
        | {"best_score": row["best_score"]}
        for row in record.summary["zoom"]["rounds"]
        if row["window"] in names
    ]
    table = pd.DataFrame(rows).dropna(axis="columns", how="all")
    return table if any(labels) else table.drop(columns="window", errors="ignore")
