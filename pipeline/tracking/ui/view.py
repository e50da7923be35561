"""The saved views of a sweep's trials and of all sweeps. MLflow does not document their format."""

import json

import pandas as pd

from pipeline.results.schema import Manifest
from pipeline.results.tables import stepping
from pipeline.tracking.parent import title
from pipeline.tracking.stores.store import Store
from pipeline.tracking.trials import Translator
from pipeline.tracking.ui.order import FIRST_SCREEN

# The UI refuses to save a user's own view once an experiment has 40.
VIEWS_KEPT = 20
# Without this a browser that is new to MLflow lands on its tracing page.
WORKFLOW = "workflowType=machine_learning"

_TAG = "mlflow.sharedViewState.etasweep-"
_ALL = "all"
_MOST_SETTINGS = 6
_LEGEND = "Winner green, converged blue, diverged red"
_WIDTHS = {"attributes.`Run Name`": 300, "attributes.`Dataset`": 200, "attributes.`Models`": 100}
_SWEEPS = {
    "searchFilter": "tags.role = 'sweep'",
    "orderByKey": "attributes.start_time",
    "orderByAsc": False,
    "runsHiddenMode": "SHOW_ALL",
    "columnWidths": _WIDTHS,
    "selectedColumns": [
        *("attributes.`Dataset`", "attributes.`Models`"),
        *(f"metrics.`{key}`" for key in ("val_loss", "test_loss", "best_eta", "hp/lambda")),
        *(f"params.`{key}`" for key in ("loss", "penalty", "solver")),
    ],
}


def view_route(experiment_id: str, sweep_id: str = _ALL) -> str:
    mode = "TABLE" if sweep_id == _ALL else "CHART"
    query = f"viewStateShareKey=etasweep-{sweep_id}&compareRunsMode={mode}&{WORKFLOW}"
    return f"#/experiments/{experiment_id}/runs?{query}"


def run_route(experiment_id: str, run_id: str, page: str = "") -> str:
    return f"#/experiments/{experiment_id}/runs/{run_id}{page}?{WORKFLOW}"


def model_route(experiment_id: str, model_id: str) -> str:
    return f"#/experiments/{experiment_id}/models/{model_id}?{WORKFLOW}"


def save_view(
    store: Store, experiment_id: str, manifest: Manifest, trials: pd.DataFrame | None
) -> None:
    """Save this sweep's view, without `trials` as of one that is still running.

    The views of deleted sweeps are dropped, and the oldest of the others. Users' own stay.
    """
    translator, tags = Translator(manifest), store.experiment_tags(experiment_id)
    sweeps = store.find(experiment_id, {"role": "sweep"})
    others = {key for key in tags if key.startswith(_TAG)} - {_TAG + _ALL, _TAG + manifest["id"]}
    active = others & {_TAG + run.tags.get("sweep_id", "") for run in sweeps if run.active}
    newest = sorted(active, key=lambda key: json.loads(tags[key]).get("createdAt", 0), reverse=True)

    def view(name: str, state: object) -> str:
        return json.dumps(
            {
                "name": name,
                "createdAt": translator.start + (state is _SWEEPS),
                "state": json.dumps(state),
            }
        )

    changes: dict[str, str | None] = dict.fromkeys(others - set(newest[: VIEWS_KEPT - 1]))
    changes[_TAG + manifest["id"]] = view(title(manifest)[:100], _state(translator, trials))
    changes[_TAG + _ALL] = view("All sweeps", _SWEEPS)
    store.tag_experiment(experiment_id, changes)


def _state(translator: Translator, trials: pd.DataFrame | None) -> dict[str, object]:
    score, axes, settings = "val_loss", ["eta", "lambda"], []
    search = f"tags.role = 'trial' AND tags.sweep_id = '{translator.tags['sweep_id']}'"
    order = score if trials is None else "rank"
    if trials is not None:
        score = _score(trials)
        search += " AND tags.charted = 'true'" * (len(trials) > FIRST_SCREEN)
        axes = [axis for axis in axes if (trials[axis] > 0).any()]
        steps = stepping(trials) if "eta" in axes else trials  # no schedule is no setting
        settings = [
            translator.keys[column]
            for column in translator.columns
            if column not in ("eta", "lambda") and steps[column].astype(str).nunique() > 1
        ][:_MOST_SETTINGS]
    metrics = dict.fromkeys([order, score, *(f"hp/{axis}" for axis in axes), "epochs"])
    return {
        "searchFilter": search,
        "orderByKey": f"metrics.`{order}`",
        "orderByAsc": True,
        "runsHiddenMode": "SHOW_ALL",
        "columnWidths": _WIDTHS,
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
                "name": _LEGEND,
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
                "runsCountToCompare": FIRST_SCREEN,
                **chart,
            }
            for position, chart in enumerate(
                _charts(score, {a: translator.axis(a) for a in axes}, settings)
            )
        ],
    }


def _score(trials: pd.DataFrame) -> str:
    """The metric that ranks these trials, under its most familiar name."""
    if trials["score"].isna().all():
        return "epochs" if trials["diverged"].all() else "train_loss"
    return "val_loss" if trials["score"].equals(trials["val_loss"]) else "score"


def _charts(score: str, axes: dict[str, str], settings: list[str]) -> list[dict[str, object]]:
    logs = list(axes.values())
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

    def scatter(x: str, y: str) -> dict[str, object]:
        axis = {"type": "METRIC"}
        return {"type": "SCATTER", "xaxis": axis | {"key": x}, "yaxis": axis | {"key": y}}

    if "eta" not in axes:
        return [*(scatter(key, score) for key in logs), parallel]
    # A diverged trial has no score and may have no curve, but it has a place in these.
    outcomes = [scatter(logs[1], logs[0])] if logs[1:] else []
    cost = scatter(logs[0], "log10_epochs")
    return [*outcomes, convergence, cost, *(scatter(key, score) for key in logs[::-1]), parallel]
