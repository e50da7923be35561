"""One data set's winner: its scores on the test rows, its saved models and its verdict."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pipeline.data.model import Model
from pipeline.data.ranges import rounded_out
from pipeline.results.files import to_json
from pipeline.results.record import Tables
from pipeline.results.schema import Best, Choice, Refit, Winner
from pipeline.sweep.concluding import methods, verdict
from pipeline.sweep.concluding.again import Again, other_splits
from pipeline.sweep.concluding.choices import choices
from pipeline.sweep.concluding.equivalents import estimator, formula
from pipeline.sweep.concluding.errors import describe_errors
from pipeline.sweep.concluding.evidence import Evidence
from pipeline.sweep.concluding.final_scores import (
    Predicted,
    on_test,
    score_on_test,
    training_sample,
)
from pipeline.sweep.concluding.insights import describe_data, exact_fit, separates
from pipeline.sweep.concluding.refit import Refitted, refit, with_test_rows
from pipeline.sweep.concluding.split import describe_split, over_time
from pipeline.sweep.planning.study import Study
from pipeline.sweep.planning.window import Window
from pipeline.sweep.running.metrics import SQUARED_ERROR
from pipeline.sweep.searching.search import Searched
from pipeline.sweep.searching.selection import (
    Candidate,
    choose,
    furthest,
    one_standard_error,
)


def winner_of(
    study: Study,
    searched: Searched,
    windows: list[Window],
    swept: list[str],
    models: dict[str, Model],
    extending: str | None,
) -> Winner:
    """Adds its model, if there is one, to `models`."""
    dataset, tables = windows[0].dataset, searched.tables
    trials, own = tables.trials[tables.trials["dataset"] == dataset], {w.id: w for w in windows}
    field = [candidate for candidate in searched.field if candidate.window in own]
    chosen = choose(field)
    window = study.windows[chosen.window] if chosen else windows[0]
    workload, loss = window.workload, window.loss.value
    metric, squared = study.metric(window), loss.quadratic and loss.curvature == 2
    winner: Winner = {
        "dataset": dataset,
        "verdict": "",
        "model": None,
        "best": None,
        "best_1se": None,
        "best_eta": None,
        "formula": formula(window, chosen.lam) if chosen else None,
        "scikit_learn": None,
        "link": loss.link_name if chosen else None,
        "scored_by_squared_error": metric == SQUARED_ERROR or (squared and not metric),
        "data": describe_data(window),
        "split": describe_split(window),
        "other_splits": [],
        "refit": None,
        "over_time": [],
        "errors": None,
        "metric": window.setting.metric,
        "scikit_learn_imports": None,
        "model_1se": None,
        "bases": {},
    }
    split = [winner["split"]["line"]]
    problem = chosen.problem if chosen else None
    race = list(methods.compared(study, trials, tables.curves, swept, problem))
    evidence = Evidence(own, trials, field, swept, split, race, metric, tables.weights, extending)
    if chosen is None:
        sentences = [*verdict.without_winner(evidence), *split, *race * bool(field)]
    else:
        model = tables.model_of(chosen.trial, _base(window))
        tested, sample = on_test(window, model), training_sample(window)
        trained = Predicted.by(window, model, sample)
        best: Best = as_stored(_row(trials, chosen) | score_on_test(window, tested))
        simpler = one_standard_error(field, chosen, window.guide)
        winner["best"], winner["best_1se"] = best, _row(trials, simpler) if simpler else None
        again = Again(window, best, tables, chosen.converged or window.guide is not None)
        winner["other_splits"] = other_splits(again, best)
        winner["over_time"] = over_time(again, tested)
        part = "test" if tested else "training"
        winner["errors"] = describe_errors(tested or trained, part, workload.labels(loss))
        _ship(winner, again, model, models, study.windows[simpler.window] if simpler else window)
        split += verdict.saved(winner)
        split += choices(window, sample, trained)
        step = (
            furthest([c for c in field if c.problem == chosen.problem]) if chosen.exact else chosen
        )
        near = winner["best_eta"] = _row(trials, step) if step else None
        approach = _approach(window, tables, chosen, near) if near and chosen.exact else None
        race += methods.ranges(study, trials, best, near)
        reason = searched.stop_reasons[window.id]
        sentences = list(verdict.with_winner(evidence, winner, approach, reason))
        if loss.classifies and separates(model, window.data.train):
            sentences.append(verdict.separated(window.data.encoder.target))
        worse = [other for other in winner["other_splits"] if other["clearly_worse"]]
        sentences[:0] = [verdict.other_split(other, best, window) for other in worse]
    sentences[:0] = verdict.shared_with_test(window.data)
    if sources := exact_fit(workload, window.problem):
        sentences.insert(0, verdict.leak(window.data.encoder.target, sources))
    winner["verdict"], winner["bases"] = "\n".join(sentences), _bases(windows, models)
    return winner


def _base(window: Window) -> Model:
    """All that its trials' models share."""
    full, link = window.workload.full, window.loss.value.link_name
    return Model(window.data.encoder, 0 * full.mean, 0.0, full.mean, link, rounded_out(*full.span))


def _ship(
    winner: Winner, again: Again, model: Model, models: dict[str, Model], simplest: Window
) -> None:
    """Save the winner, fitted again if the test rows are to join and that fit is sound."""
    window, stem = again.window, f"model-{winner['dataset'] + 1}".removesuffix("-1")
    rows, tamed = window.data.train, 0
    if joined := with_test_rows(window):
        found = refit(again, joined)
        if isinstance(found, Refitted):
            model, rows, tamed = found.model, joined.workload.rows, joined.tamed_cells
            facts: Refit = {
                "n_rows": len(rows.y),
                "spreads": joined.workload.full.spread.tolist(),
                "outcome": found.outcome,
                "certificate": found.certificate,
                "features": len(model.encoder.features),
                "used": _used(model),
                "tamed_cells": tamed,
            }
            winner["refit"] = facts
            if other := winner["best_1se"]:
                simple = refit(replace(again, window=simplest, best=other), joined)
                if isinstance(simple, Refitted):
                    winner["model_1se"] = name = f"{stem}-1se.json"
                    models[name], facts["used_1se"] = simple.model, _used(simple.model)
        else:
            winner["refit_rejected"] = found
    winner["model"], models[f"{stem}.json"] = f"{stem}.json", model
    # With a tamed cell, no code that is given the user's own rows would find this model.
    if again.exact and not tamed:
        found_code = estimator(window, again.best["lambda"], model.encoder, rows)
        winner["scikit_learn"], winner["scikit_learn_imports"] = found_code


def _used(model: Model) -> int:
    """The features with a weight, for any class."""
    return int(np.atleast_2d(model.weights).any(axis=0).sum())


def _bases(windows: list[Window], models: dict[str, Model]) -> dict[str, str]:
    """For each window, the file of a model like its trials'. Mostly that is the winner's."""
    names = {}
    for window in windows:
        encoder, link = window.data.encoder, window.loss.value.link_name
        alike = (
            name
            for name, m in models.items()
            if m.encoder is encoder and m.link == link and m.fill is window.workload.full.mean
        )
        names[str(window.id)] = name = next(alike, f"base-{window.id}.json")
        models.setdefault(name, _base(window))
    return names


def _approach(window: Window, tables: Tables, optimum: Candidate, near: Choice) -> verdict.Approach:
    gap = tables.curves["relative_gap"][tables.curves["trial"] == near["trial"]].iloc[-1]
    return verdict.Approach(near, gap)


def _row(trials: pd.DataFrame, candidate: Candidate) -> Choice:
    row = trials.loc[candidate.trial].to_dict()
    return as_stored({**row, "seeds": candidate.seeds, "mean_score": candidate.score})


def as_stored(content: object) -> Any:
    """With NumPy's types as Python's, and with None for every number that is not finite."""
    return json.loads(to_json(content))
