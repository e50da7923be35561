"""The saved views of a sweep's trials and of all sweeps. MLflow does not document their format."""

import json
import textwrap
from collections.abc import Iterable

import pandas as pd

from pipeline.data.wording import count
from pipeline.results.record import Record
from pipeline.results.schema import Manifest
from pipeline.results.tables import stepping
from pipeline.tracking.loops import translator_of
from pipeline.tracking.parent import title
from pipeline.tracking.stores.store import Store, Stored
from pipeline.tracking.tags import is_free
from pipeline.tracking.trials import Translator
from pipeline.tracking.ui.colours import Palette
from pipeline.tracking.ui.marks import FIRST_SCREEN, lambda_axis

# The UI refuses to save a user's own view once an experiment has 40.
VIEWS_KEPT = 20
# Without this a browser that is new to MLflow lands on its tracing page.
WORKFLOW = "workflowType=machine_learning"

VIEW_TAG = "mlflow.sharedViewState.etasweep-"
_ALL = "all"
_MOST_SETTINGS = 6
_LEGEND_WIDTH = 68  # letters in a line of a section's title, in a window of 1,280 px
_RUN_NAME = "attributes.`Run Name`"
_CREATED = "runDateAndNestInfo"  # MLflow keeps this column second
_WIDTHS = {_RUN_NAME: 270, _CREATED: 130, "attributes.`Dataset`": 200}
_WIDTH = 100  # of any other column, in px


def view_route(experiment_id: str, sweep_id: str = _ALL) -> str:
    mode = "TABLE" if sweep_id == _ALL else "CHART"
    query = f"viewStateShareKey=etasweep-{sweep_id}&compareRunsMode={mode}&{WORKFLOW}"
    return f"#/experiments/{experiment_id}/runs?{query}"


def run_route(experiment_id: str, run_id: str, page: str = "") -> str:
    return f"#/experiments/{experiment_id}/runs/{run_id}{page}?{WORKFLOW}"


def model_route(experiment_id: str, model_id: str) -> str:
    return f"#/experiments/{experiment_id}/models/{model_id}?{WORKFLOW}"


def save_view(store: Store, experiment_id: str, manifest: Manifest, record: Record | None) -> None:
    """Save this sweep's view, without `record` as of one that is still running.

    The views of deleted sweeps are dropped, and the oldest of the others. Users' own stay.
    """
    translator, tags = translator_of(manifest), store.experiment_tags(experiment_id)
    sweeps = store.find(experiment_id, {"role": "sweep"})
    others = {key for key in tags if key.startswith(VIEW_TAG)} - {
        VIEW_TAG + _ALL,
        VIEW_TAG + manifest["id"],
    }
    active = others & {VIEW_TAG + run.tags.get("sweep_id", "") for run in sweeps if run.active}
    newest = sorted(active, key=lambda key: json.loads(tags[key]).get("createdAt", 0), reverse=True)

    def view(name: str, created: int, state: object) -> str:
        return json.dumps({"name": name, "createdAt": created, "state": json.dumps(state)})

    name = title(manifest)[:100]
    if record and len(record.trials) > FIRST_SCREEN:
        name = f"{FIRST_SCREEN} of {len(record.trials):,} in {name}"
    changes: dict[str, str | None] = dict.fromkeys(others - set(newest[: VIEWS_KEPT - 1]))
    changes[VIEW_TAG + manifest["id"]] = view(name, translator.start, _state(translator, record))
    changes[VIEW_TAG + _ALL] = view("All sweeps", translator.start + 1, _of_all(sweeps))
    store.tag_experiment(experiment_id, changes)


def _of_all(sweeps: list[Stored]) -> dict[str, object]:
    scores = {run.tags.get("metric", "score") for run in sweeps if run.active} - {"score"}
    metrics = ("val_loss", "test_loss", *sorted(scores), "best_eta", "hp/lambda")
    own_tags = sorted({key for run in sweeps if run.active for key in run.tags if is_free(key)})
    columns = [
        *(f"metrics.`{key}`" for key in metrics),
        *(f"tags.`{key}`" for key in own_tags[:_MOST_SETTINGS]),
        *("attributes.`Dataset`", "attributes.`Models`"),
        *(f"params.`{key}`" for key in ("loss", "penalty", "solver")),
    ]
    return _table("tags.role = 'sweep'", "attributes.start_time", False, columns)


def _table(search: str, order: str, ascending: bool, columns: list[str]) -> dict[str, object]:
    """Without `columnOrder`, MLflow ignores the widths and puts the metrics last, by name."""
    in_order = [_RUN_NAME, _CREATED, *columns]
    return {
        "searchFilter": search,
        "orderByKey": order,
        "orderByAsc": ascending,
        "runsHiddenMode": "SHOW_ALL",
        "selectedColumns": columns,
        "columnOrder": in_order,
        "columnWidths": {column: _WIDTHS.get(column, _WIDTH) for column in in_order},
    }


def _state(translator: Translator, record: Record | None) -> dict[str, object]:
    trials = record.trials if record else None
    search = f"tags.role = 'trial' AND tags.sweep_id = '{translator.tags['sweep_id']}'"
    axes, settings = {key: translator.axis(key) for key in ("eta", "lambda")}, []
    if record is None or trials is None:
        order = score = translator.score if translator.learning_curve else "val_loss"
        legend = [f"Unfinished: the first {FIRST_SCREEN} trials at most"]
    else:
        order, score = "rank", _score(translator, trials)
        winner = ["winner green"] if any(w["best"] for w in record.summary["winners"]) else []
        legend = [_shown(trials), *winner, *Palette.of(trials).legend(trials)]
        search += " AND tags.charted = 'true'" * (len(trials) > FIRST_SCREEN)
        axes["lambda"], _ = lambda_axis(translator, trials)
        axes = {key: axis for key, axis in axes.items() if (trials[key] > 0).any()}
        steps = stepping(trials) if "eta" in axes else trials  # no schedule is no setting
        settings = [
            translator.keys[column]
            for column in translator.columns
            if column not in ("eta", "lambda") and steps[column].astype(str).nunique() > 1
        ][:_MOST_SETTINGS]
    metrics = dict.fromkeys([score, *(f"hp/{axis}" for axis in axes), "epochs", order])
    columns = [
        *(f"metrics.`{key}`" for key in metrics),
        "tags.`outcome`",
        *(f"params.`{key}`" for key in settings),
        "attributes.`Dataset`",
    ]
    if trials is not None and trials["lambda"].nunique() == 1 and "eta" in axes:
        axes.pop("lambda", None)  # a chart over one value shows nothing
    return _table(search, f"metrics.`{order}`", True, columns) | {
        "compareRunsMode": "CHART",
        "isAccordionReordered": True,
        "compareRunSections": [
            {
                "uuid": "sweep",
                "name": _in_lines(legend),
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
            for position, chart in enumerate(_charts(translator, trials, score, axes, settings))
        ],
    }


def _shown(trials: pd.DataFrame) -> str:
    share = f"{FIRST_SCREEN} of " if len(trials) > FIRST_SCREEN else ""
    return f"{share}{count(len(trials), 'trial')}"


def _in_lines(phrases: Iterable[str]) -> str:
    """MLflow cuts off a long title, but keeps its line breaks. No phrase is broken."""
    text = ", ".join(phrase.replace(" ", "\N{NO-BREAK SPACE}") for phrase in phrases)
    return textwrap.fill(text, _LEGEND_WIDTH).replace("\N{NO-BREAK SPACE}", " ")


def _score(translator: Translator, trials: pd.DataFrame) -> str:
    """The metric that ranks these trials, under its most familiar name."""
    if trials["score"].isna().all():
        if trials["diverged"].all():
            return "epochs"
        return "train_loss" if trials["train_loss"].notna().any() else "final_objective"
    is_a_loss = translator.score == "score" and trials["val_loss"].notna().any()
    return "val_loss" if is_a_loss else translator.score


def _charts(
    translator: Translator,
    trials: pd.DataFrame | None,
    score: str,
    axes: dict[str, str],
    settings: list[str],
) -> list[dict[str, object]]:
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
    if not translator.knows_optimum:
        is_positive = trials is not None and not (trials["final_objective"] < 0).any()
        scale = "log" if is_positive else "linear"
        convergence |= {"metricKey": "curve/objective", "scaleType": scale, "range": {}}
    parallel = {
        "type": "PARALLEL",
        "selectedParams": settings,
        "selectedMetrics": [*logs, score],
        "showAllRuns": True,
    }

    def scatter(x: str, y: str) -> dict[str, object]:
        axis = {"type": "METRIC"}
        return {"type": "SCATTER", "xaxis": axis | {"key": x}, "yaxis": axis | {"key": y}}

    if curve := translator.learning_curve:
        linear = {"scaleType": "linear", "xAxisScaleType": "linear", "range": {}}
        by_epoch = convergence | linear | {"metricKey": curve, "ignoreOutliers": True}
        plane = [scatter(*logs[::-1])] if logs[1:] else []
        return [by_epoch, *(scatter(key, score) for key in logs), *plane, parallel]
    if "eta" not in axes:
        return [*(scatter(key, score) for key in logs), parallel]
    eta, cost = axes["eta"], scatter(axes["eta"], "log10_epochs")
    if "lambda" not in axes:
        return [convergence, cost, scatter(eta, score), parallel]
    # The first row, which alone fits a small window, answers both questions: which λ, and how fast.
    # A diverged trial has no score and may have no curve, but it has a place in the second row.
    lam = axes["lambda"]
    return [
        scatter(lam, score),
        convergence,
        scatter(lam, eta),
        cost,
        scatter(eta, score),
        parallel,
    ]
