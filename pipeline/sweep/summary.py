"""Closes a sweep: chooses the winners, scores them on the test rows and writes the record."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pipeline.core.outcome import OUTCOMES
from pipeline.data.model import Model
from pipeline.results.files import Json, write_json
from pipeline.results.record import INTERCEPT, Record, Tables, write_table
from pipeline.sweep import verdict
from pipeline.sweep.equivalents import formula, scikit_learn
from pipeline.sweep.insights import describe_data, exact_fit, landscape, separates
from pipeline.sweep.scoring import baseline_loss, score_on_test
from pipeline.sweep.selection import Candidate, candidates, choose, one_standard_error
from pipeline.sweep.study import Study, Window


def close(study: Study, folder: Path, manifest: Json, tables: Tables, reasons: list[str]) -> Record:
    trials = tables.trials
    swept = [key for key in manifest["parameters"] if trials[key].nunique(dropna=False) > 1]
    labels = _window_labels(trials, swept)
    winners = [
        _contest(study, folder, tables, windows, swept, reasons) for windows in study.contests()
    ]
    verdicts = [entry["verdict"] for entry in winners]
    if len(winners) > 1:
        firsts = [windows[0].id for windows in study.contests()]
        names = _window_labels(trials[trials["window"].isin(firsts)], swept)
        verdicts = [f"For {names[i]}:\n{text}" for i, text in zip(firsts, verdicts, strict=True)]
    lead = winners[0]["best"]["window"] if winners[0]["best"] else 0
    summary = {
        **{key: manifest[key] for key in ("name", "command", "description")},
        **{key: value for key, value in winners[0].items() if key not in ("dataset", "model")},
        "verdict": "\n".join(verdicts),
        "outcomes": {name: int((trials["outcome"] == name).sum()) for name in OUTCOMES},
        "swept": swept,
        "zoom": {
            "stop_reason": reasons[lead],
            "windows": [
                {"window": window, "label": labels[window], "stop_reason": reason}
                for window, reason in enumerate(reasons)
            ],
            "rounds": _rounds(trials),
        },
        "winners": winners,
    }
    summary = _plain(summary)
    tables.write(folder)
    if (grid := landscape(study, tables)) is not None:
        write_table(folder / "landscape.parquet", grid)
    write_json(folder / "summary.json", summary)
    return Record(trials, tables.curves, tables.weights, folder, summary, manifest)


def _contest(
    study: Study,
    folder: Path,
    tables: Tables,
    windows: list[Window],
    swept: list[str],
    reasons: list[str],
) -> Json:
    contest = windows[0].contest
    trials = tables.trials[tables.trials["dataset"] == contest]
    field = candidates(trials)
    winner = choose(field)
    window = study.windows[winner.window] if winner else windows[0]
    workload = study.workloads[window.workload]
    entry: Json = dict.fromkeys(["model", "best", "best_1se", "formula", "scikit_learn"])
    if winner is None:
        sentences = verdict.without_winner(trials, field)
    else:
        model = _model(study, window, tables.weights[tables.weights["trial"] == winner.trial])
        name = "model.json" if contest == 0 else f"model-{contest + 1}.json"
        write_json(folder / name, model.to_json())
        best = _row(trials, winner)
        best["baseline_val_loss"] = baseline_loss(workload.fits(window.loss)[1:])
        best |= score_on_test(workload, window.problem, model, window.dataset.test)
        simpler = one_standard_error(field, winner)
        entry = {
            "model": name,
            "best": best,
            "best_1se": _row(trials, simpler) if simpler else None,
            "formula": formula(window, winner.lam),
            "scikit_learn": scikit_learn(window, winner.lam),
        }
        sentences = verdict.with_winner(entry, field, swept, reasons[window.id])
        if separates(model, window.dataset.train):
            sentences.append(verdict.separated(window.dataset.encoder.target))
    if sources := exact_fit(workload, window.problem):
        sentences.insert(0, verdict.leak(window.dataset.encoder.target, sources))
    data = describe_data(window.dataset, workload)
    return {"dataset": contest, "verdict": "\n".join(sentences), **entry, "data": data}


def _model(study: Study, window: Window, rows: pd.DataFrame) -> Model:
    encoder = window.dataset.encoder
    known = dict(zip(rows["feature"], rows["weight"], strict=True))
    weights = np.array([known.get(feature, 0.0) for feature in encoder.features])
    fill = study.workloads[window.workload].full.mean
    return Model(encoder, weights, known.get(INTERCEPT, 0.0), fill, window.loss.value.classifies)


def _row(trials: pd.DataFrame, candidate: Candidate) -> Json:
    (row,) = trials[trials["trial"] == candidate.trial].to_dict("records")
    return {**row, "seeds": candidate.seeds, "mean_score": candidate.score}


def _window_labels(trials: pd.DataFrame, swept: list[str]) -> dict[int, str]:
    """Each window by the settings that tell it from the others."""
    within = ("eta", "lambda", "init", "seed", "budget")
    firsts = trials.groupby("window").head(1).set_index("window")
    keys = [key for key in swept if key.partition(".")[0] not in within]
    keys = [key for key in keys if firsts[key].nunique(dropna=False) > 1] or ["objective"]
    return {int(window): verdict.settings(row, keys) for window, row in firsts.iterrows()}


def _rounds(trials: pd.DataFrame) -> list[Json]:
    rounds: list[Json] = []
    best: dict[int, float] = {}
    for (window, number), rows in trials.groupby(["window", "round"]):
        best[window] = np.fmin(best.get(window, np.nan), rows["score"].min())
        spans = {key: [rows[key].min(), rows[key].max()] for key in ("eta", "lambda")}
        ids = {"window": window, "round": number, "trials": len(rows)}
        rounds.append({**ids, **spans, "best_score": best[window]})
    return rounds


def _plain(content: Any) -> Any:
    """With NumPy's types as Python's, and with null for every number that is not finite."""

    def finite(text: str) -> float | None:
        return float(text) if math.isfinite(float(text)) else None

    return json.loads(json.dumps(content, default=lambda x: x.tolist()), parse_constant=finite)
