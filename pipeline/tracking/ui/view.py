"""The saved view that opens a sweep's trials ready to read. MLflow does not document its format."""

import json

import pandas as pd

from pipeline.results.record import stepping
from pipeline.tracking.stores.store import Store
from pipeline.tracking.trials import Translator

# The UI refuses to save a user's own view once an experiment has 40.
VIEWS_KEPT = 20
# Without this a browser that is new to MLflow lands on its tracing page.
WORKFLOW = "workflowType=machine_learning"

_TAG = "mlflow.sharedViewState."
_OURS = "etasweep-"
_MOST_SETTINGS = 6
_FIRST_SCREEN = 100  # runs that the UI loads at first


def view_route(experiment_id: str, sweep_id: str) -> str:
    query = f"viewStateShareKey={_OURS}{sweep_id}&compareRunsMode=CHART&{WORKFLOW}"
    return f"#/experiments/{experiment_id}/runs?{query}"


def run_route(experiment_id: str, run_id: str, page: str = "") -> str:
    return f"#/experiments/{experiment_id}/runs/{run_id}{page}?{WORKFLOW}"


def save_view(
    store: Store, experiment_id: str, translator: Translator, trials: pd.DataFrame | None
) -> None:
    """Save this sweep's view, and drop the oldest of other sweeps. Users' own views stay."""
    key = _TAG + _OURS + translator.tags["sweep_id"]
    others = {
        name: json.loads(value).get("createdAt", 0)
        for name, value in store.experiment_tags(experiment_id).items()
        if name.startswith(_TAG + _OURS) and name != key
    }
    surplus = sorted(others, key=others.__getitem__, reverse=True)[VIEWS_KEPT - 1 :]
    view = {
        "name": translator.tags["sweep"][:100],
        "createdAt": translator.start,
        "state": json.dumps(_state(translator, trials)),
    }
    store.tag_experiment(experiment_id, {key: json.dumps(view), **dict.fromkeys(surplus)})


def _state(translator: Translator, trials: pd.DataFrame | None) -> dict[str, object]:
    score, axes, settings = "val_loss", ["eta", "lambda"], []
    search = f"tags.role = 'trial' AND tags.sweep_id = '{translator.tags['sweep_id']}'"
    if trials is not None:
        score = _score(trials)
        if 0 < trials["eta"].count() < len(trials):
            if len(trials) > _FIRST_SCREEN:  # exact trials score best, and would fill it
                search += " AND tags.charted = 'true'"
            trials = stepping(trials)  # that they have no schedule is no setting
        axes = [axis for axis in axes if (trials[axis] > 0).any()]
        settings = [
            translator.keys[column]
            for column in translator.columns
            if column not in ("eta", "lambda") and trials[column].astype(str).nunique() > 1
        ][:_MOST_SETTINGS]
    metrics = dict.fromkeys([score, *(f"hp/{axis}" for axis in axes), "epochs"])
    return {
        "searchFilter": search,
        "orderByKey": f"metrics.`{score}`",
        "orderByAsc": True,
        "runsHiddenMode": "SHOW_ALL",
        "selectedColumns": [
            "attributes.`Dataset`",
            *(f"metrics.`{key}`" for key in metrics),
            *(f"params.`{key}`" for key in settings),
            "tags.`outcome`",
        ],
        "compareRunsMode": "CHART",
        "isAccordionReordered": True,
        "compareRunSections": [
            {
                "uuid": "sweep",
                "name": "Sweep",
                "display": True,
                "isReordered": True,
                "deleted": False,
                "isGenerated": False,
                "columns": 2,
                "cardHeight": 360,
            }
        ],
        "compareRunCharts": [
            {
                "uuid": f"sweep-{position}",
                "metricSectionId": "sweep",
                "deleted": False,
                "isGenerated": False,
                "runsCountToCompare": _FIRST_SCREEN,
                **chart,
            }
            for position, chart in enumerate(_charts(score, axes, settings))
        ],
    }


def _score(trials: pd.DataFrame) -> str:
    """The metric that ranks these trials, under its most familiar name."""
    if trials["score"].isna().all():
        return "epochs" if trials["diverged"].all() else "train_loss"
    return "val_loss" if trials["score"].equals(trials["val_loss"]) else "score"


def _charts(score: str, axes: list[str], settings: list[str]) -> list[dict[str, object]]:
    logs = [f"hp/log10_{axis}" for axis in axes]
    convergence = {
        "type": "LINE",
        "metricKey": "curve/relative_gap",
        "scaleType": "log",
        "xAxisKey": "step",
        "xAxisScaleType": "log",
        "lineSmoothness": 0,
        "displayPoints": False,
        # In decades. The UI labels every tick below 1e-6 as 0.
        "range": {"yMin": -6.3, "yMax": 1.3},
    }
    parallel = {
        "type": "PARALLEL",
        "selectedParams": settings,
        "selectedMetrics": [*logs, score],
        "showAllRuns": True,
    }
    scatters: list[dict[str, object]] = [
        {
            "type": "SCATTER",
            "xaxis": {"key": key, "type": "METRIC"},
            "yaxis": {"key": score, "type": "METRIC"},
        }
        for key in logs
    ]
    return [convergence, parallel, *scatters]
