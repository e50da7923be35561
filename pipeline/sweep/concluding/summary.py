"""What a whole sweep found: its winners, outcomes and rounds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pipeline.core.outcome import OUTCOMES
from pipeline.data.model import Model
from pipeline.results.record import stepping
from pipeline.results.schema import WITHIN_A_WINDOW, Findings, Round, shapes_steps
from pipeline.sweep.concluding import verdict
from pipeline.sweep.concluding.insights import landscape
from pipeline.sweep.concluding.split import scored_rows
from pipeline.sweep.concluding.winner import as_stored, winner_of
from pipeline.sweep.planning.study import Study
from pipeline.sweep.searching.search import Searched


@dataclass(frozen=True, eq=False)
class Conclusion:
    findings: Findings
    models: dict[str, Model]
    """By the name of their file."""
    landscape: pd.DataFrame | None
    split: pd.DataFrame


def conclude(study: Study, searched: Searched, extending: str | None = None) -> Conclusion:
    """`extending` is the command that would add values to this sweep, if one can."""
    trials, reasons = searched.tables.trials, searched.stop_reasons
    swept = _swept(study, trials)
    labels, models = _window_labels(trials, swept), dict[str, Model]()
    with np.errstate(all="ignore"):  # a prediction for a far-off row may overflow
        winners = [
            winner_of(study, searched, windows, swept, models, extending)
            for windows in study.datasets()
        ]
    first, verdicts = winners[0], [winner["verdict"] for winner in winners]
    if len(winners) > 1:
        firsts = trials.sort_values(["dataset", "window"]).drop_duplicates("dataset")
        names = _window_labels(firsts, swept)
        verdicts = [
            f"For {names[i]}:\n{t}" for i, t in zip(firsts["window"], verdicts, strict=True)
        ]
    shared: Any = {key: value for key, value in first.items() if key not in ("dataset", "model")}
    findings: Findings = shared | {
        "verdict": "\n".join(verdicts),
        "outcomes": {name: (trials["outcome"] == name).sum() for name in OUTCOMES},
        "swept": swept,
        "zoom": {
            "stop_reason": reasons[first["best"]["window"] if first["best"] else 0],
            "windows": [
                {
                    "window": window,
                    "label": label,
                    "guide": guide if (guide := study.windows[window].guide) in labels else None,
                    "stop_reason": reasons[window],
                }
                for window, label in labels.items()
            ],
            "rounds": _rounds(trials),
        },
        "winners": winners,
    }
    split = pd.concat(scored_rows(windows[0]) for windows in study.datasets())
    return Conclusion(as_stored(findings), models, landscape(study, searched.tables), split)


def _swept(study: Study, trials: pd.DataFrame) -> list[str]:
    """A guide's trials differ from the others in solver and start, though nobody swept these."""
    steps = stepping(trials)
    values = {
        key: (steps if shapes_steps(key) else trials)[key].nunique(dropna=False)
        for key in study.parameters
    }
    values["solver"] = len({grid.setting.solver.name for grid in study.grids})
    return [key for key, count in values.items() if count > 1]


def _window_labels(trials: pd.DataFrame, swept: Sequence[str]) -> dict[int, str]:
    """Each window by the settings that tell it from the others."""
    firsts = trials.drop_duplicates("window").set_index("window").sort_index()
    keys = [key for key in swept if key.partition(".")[0] not in WITHIN_A_WINDOW]
    keys = [key for key in keys if firsts[key].nunique(dropna=False) > 1] or ["objective"]
    exact = keys if "solver" in keys or firsts["eta"].isna().all() else [*keys, "solver"]
    return {
        int(window): verdict.settings(row, exact if pd.isna(row["eta"]) else keys)
        for window, row in firsts.iterrows()
    }


def _rounds(trials: pd.DataFrame) -> list[Round]:
    rounds: list[Round] = []
    best: dict[int, float] = {}
    columns = trials[["eta", "lambda", "score"]].to_numpy()
    for (window, number), rows in sorted(trials.groupby(["window", "round"]).indices.items()):
        low, high = np.fmin.reduce(columns[rows]), np.fmax.reduce(columns[rows])
        best[window] = np.fmin(best.get(window, np.nan), low[2])
        rounds.append(
            {
                "window": window,
                "round": number,
                "trials": len(rows),
                "eta": [low[0], high[0]],
                "lambda": [low[1], high[1]],
                "best_score": best[window],
            }
        )
    return rounds
