"""What a whole sweep found: its winners, outcomes and rounds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pipeline.results.files import as_stored
from pipeline.results.schema import WITHIN_A_WINDOW, Finding, Findings, Kind, Round, shapes_steps
from pipeline.results.tables import stepping
from pipeline.sweep.concluding import verdict
from pipeline.sweep.concluding.evidence import Addition, Commands, Evidence
from pipeline.sweep.concluding.steps import settings
from pipeline.sweep.planning.study import Study
from pipeline.sweep.searching.search import Searched


@dataclass(frozen=True, eq=False)
class Conclusion:
    findings: Findings
    models: dict[str, Any]
    """By the name of their file, as are the `frames`."""
    frames: dict[str, pd.DataFrame]


def conclude(searched: Searched, commands: Commands | None = None) -> Conclusion:
    study, trials, stops = searched.history.study, searched.tables.trials, searched.stops
    swept, winners, files = _swept(study, trials), [], list[tuple[str, Any]]()
    labels = _window_labels(trials, swept)
    for windows in study.datasets():
        by_id = {window.id: window for window in windows}
        evidence = Evidence(
            by_id, searched.tables, searched.history, stops, swept, commands or Commands()
        )
        own = study.task.conclude(evidence) or Addition()
        found: Any = own
        if isinstance(own, Addition):
            found = {"model": own.model, **_finding(evidence, own)}
            files += own.files.items()
        winners.append({"dataset": windows[0].dataset, "model": None} | found)

    first, verdicts = winners[0], [winner["verdict"] for winner in winners]
    if len(winners) > 1:
        firsts = trials.sort_values(["dataset", "window"]).drop_duplicates("dataset")
        names = _window_labels(firsts, swept)
        verdicts = [
            f"For {names[i]}:\n{t}" for i, t in zip(firsts["window"], verdicts, strict=True)
        ]
    reasons = {id: verdict.stop_reason(stop, study.zoom) for id, stop in stops.items()}
    shared: Any = {key: value for key, value in first.items() if key not in ("dataset", "model")}
    findings: Findings = shared | {
        "verdict": "\n".join(verdicts),
        "outcomes": {name: (trials["outcome"] == name).sum() for name in study.task.outcomes},
        "swept": swept,
        "zoom": {
            "stop_reason": reasons[first["best"]["window"] if first["best"] else 0],
            "windows": [
                {
                    "window": window,
                    "label": label,
                    "guide": guide if (guide := study.windows[window].guide) in labels else None,
                    "stop": stops[window],
                    "stop_reason": reasons[window],
                }
                for window, label in labels.items()
            ],
            "rounds": _rounds(trials),
        },
        "winners": winners,
    }
    frames = {name for name, content in files if isinstance(content, pd.DataFrame)}
    return Conclusion(
        as_stored(findings),
        {name: model for name, model in files if name not in frames},
        {name: pd.concat(part for own, part in files if own == name) for name in frames},
    )


def _finding(evidence: Evidence, own: Addition) -> Finding:
    best, simplest, step = (
        candidate and evidence.row(candidate)
        for candidate in (evidence.winner, evidence.simplest, evidence.best_step)
    )
    found: Any = {
        "verdict": "\n".join(verdict.verdict(evidence, own)),
        "details": verdict.details(evidence, own),
        "best": best and {**best, **own.scores},
        "best_1se": simplest,
        "best_eta": step,
        "step_sizes": [steps.facts() for steps in evidence.step_sizes],
    }
    return found | own.facts


def _swept(study: Study, trials: pd.DataFrame) -> list[str]:
    """A guide's trials differ from the others in solver and start, though nobody swept these."""
    steps = stepping(trials)
    values = {
        key: (steps if shapes_steps(key) else trials)[key].nunique(dropna=False)
        for key in study.parameters
    }
    if "solver" in values:
        own = {study.windows_of(i)[0].columns(g)["solver"] for i, g in enumerate(study.grids)}
        values["solver"] = len(own)
    return [key for key, count in values.items() if count > 1]


def _window_labels(trials: pd.DataFrame, swept: Sequence[str]) -> dict[int, str]:
    """Each window by the settings that tell it from the others."""
    firsts = trials.drop_duplicates("window").set_index("window").sort_index()
    keys = [key for key in swept if key.partition(".")[0] not in WITHIN_A_WINDOW]
    # A task may give each kind of start a window of its own.
    starts = [key for key in swept if key.partition(".")[0] == "init"]
    if starts and len(stepping(trials).drop_duplicates(["window", *starts])) == len(firsts):
        keys += starts
    keys = [key for key in keys if firsts[key].nunique(dropna=False) > 1]
    keys = keys or [*firsts.filter(["objective"])]
    is_exact = firsts["kind"] == Kind.EXACT
    marker = "solver" if "solver" in firsts else "kind"
    exact = keys if marker in keys or is_exact.all() else [*keys, marker]
    return {
        int(window): settings(row, exact if row["kind"] == Kind.EXACT else keys)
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
