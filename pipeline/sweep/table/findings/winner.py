"""One data set's winner: its scores on the test rows, its saved models and its sentences."""

from collections.abc import Mapping

from pipeline.data.model import Model
from pipeline.results.files import as_stored
from pipeline.results.schema import Attempt, Best
from pipeline.results.tables import Tables
from pipeline.results.weights import model_of
from pipeline.sweep.concluding.evidence import Addition, Evidence
from pipeline.sweep.table.findings import cautions, expansions, sentences
from pipeline.sweep.table.findings.choices import choices
from pipeline.sweep.table.findings.equivalents import estimator, formula
from pipeline.sweep.table.findings.errors import describe_errors
from pipeline.sweep.table.findings.final_scores import (
    Predicted,
    on_test,
    score_on_test,
    training_sample,
)
from pipeline.sweep.table.findings.insights import describe_data
from pipeline.sweep.table.findings.landscape import landscape
from pipeline.sweep.table.findings.other_rows import Refitter, other_splits
from pipeline.sweep.table.findings.path import dense_path
from pipeline.sweep.table.findings.refit import Refitted, refit, with_test_rows
from pipeline.sweep.table.findings.split import describe_split, over_time, scored_rows
from pipeline.sweep.table.metrics import SQUARED_ERROR
from pipeline.sweep.table.window import TableWindow


def findings(
    evidence: Evidence, windows: Mapping[int, TableWindow], metric: str | None, tried: list[Attempt]
) -> Addition:
    """`metric` ranked the trials, unless their one loss did. `tried` is by `data.expand=auto`."""
    first = next(iter(windows.values()))
    window = windows[evidence.winner.window] if evidence.winner else first
    own, loss, split = Addition(), window.loss.value, describe_split(window.table)
    is_squared = loss.quadratic and loss.curvature == 2
    own.facts["scored_by_squared_error"] = metric == SQUARED_ERROR or (is_squared and not metric)
    own.facts["data"], own.facts["split"] = describe_data(window.table), split
    own.facts["metric"], own.facts["expansions"] = window.setting.metric, tried
    own.cautions += cautions.of_the_data(window)
    own.with_lambda.append(split["line"])
    if evidence.winner:
        _add_winner(own, evidence, windows, metric)
    else:
        own.result, own.next_step = sentences.without_winner(evidence, windows)
    own.facts["bases"] = _bases(list(windows.values()), own.files)
    own.files["split.parquet"] = scored_rows(first.table, first.dataset)
    if (drawn := landscape(windows, evidence.tables)) is not None:
        own.files["landscape.parquet"] = drawn
    exact = window if window.guide is None else windows[window.guide]
    if evidence.commands.reported and (path := dense_path(exact, evidence.trials)) is not None:
        own.files["path.parquet"] = path
    return own


def _add_winner(
    own: Addition, evidence: Evidence, windows: Mapping[int, TableWindow], metric: str | None
) -> None:
    winner, simplest, facts = evidence.winner, evidence.simplest, own.facts
    assert winner
    window = windows[winner.window]
    model = trained_model(window, evidence.tables, winner.trial)
    tested, sample = on_test(window, model), training_sample(window)
    trained = Predicted.by(window, model, sample)
    own.scores = score_on_test(window, tested)
    best: Best = as_stored({**evidence.row(winner), **own.scores})
    refitter = Refitter(window, best, evidence)
    classes = window.workload.labels(window.loss.value)
    facts["formula"], facts["link"] = formula(window, winner.lam), window.loss.value.link_name
    facts["other_splits"] = other_splits(refitter, best)
    facts["over_time"] = over_time(refitter, tested)
    facts["errors"] = describe_errors(tested or trained, "test" if tested else "training", classes)
    simpler = evidence.row(simplest) if simplest else None
    other = Refitter(windows[simpler["window"]], simpler, evidence) if simpler else None
    _ship(own, refitter, model, other)

    saved = own.files[str(own.model)]
    offer = expansions.offer(evidence, list(windows.values()), facts["expansions"])
    own.cautions += cautions.of_the_winner(window, best, facts, model, offer)
    own.result = sentences.result(window, best, trained)
    own.with_lambda[:0] = sentences.columns_kept(window, saved)
    own.with_lambda += sentences.rows_of_the_model(facts)
    own.remarks = [*sentences.without_optimum(evidence), *choices(window, sample, trained)]
    own.remarks += expansions.remarks(window, facts["expansions"])
    own.next_step = sentences.next_step(window, best, evidence.commands, offer)
    own.details = list(sentences.details(window, best, metric))
    if simpler and simpler["lambda"] > winner.lam:
        simple = trained_model(window, evidence.tables, simpler["trial"])
        if facts["model_1se"]:
            simple = own.files[facts["model_1se"]]
        own.details.append(sentences.simpler_model(window, simpler, simple))
    own.details += expansions.details(window, facts["expansions"])


def trained_model(window: TableWindow, tables: Tables, trial: int) -> Model:
    """A trial's model, as it was fitted on the training rows."""
    return model_of(tables, trial, _base(window))


def _base(window: TableWindow) -> Model:
    """All that its trials' models share."""
    return window.workload.blank_model(window.data.encoder, window.loss.value)


def _ship(own: Addition, refitter: Refitter, model: Model, simpler: Refitter | None) -> None:
    """Save the winner, fitted again if the test rows are to join and that fit is sound."""
    window, facts = refitter.window, own.facts
    stem = f"model-{window.dataset + 1}" if window.dataset else "model"
    rows, tamed = window.data.train, 0
    joined = with_test_rows(window)
    found = refit(refitter, joined) if joined else None
    if joined and isinstance(found, Refitted):
        model, rows, tamed = found.model, joined.workload.rows, joined.tamed_cells
        facts["refit"] = {
            "n_rows": len(rows.y),
            "spreads": joined.workload.full.spread.tolist(),
            "outcome": found.outcome,
            "certificate": found.certificate,
            "tamed_cells": tamed,
        }
        if simpler and isinstance(simple := refit(simpler, joined), Refitted):
            facts["model_1se"] = f"{stem}-1se.json"
            own.files[f"{stem}-1se.json"] = simple.model
    elif isinstance(found, str):
        facts["refit_rejected"] = found
    own.model = f"{stem}.json"
    own.files[own.model] = model
    # With a tamed cell, no code that is given the user's own rows would find this model.
    if refitter.exact and not tamed:
        code = estimator(window, refitter.best["lambda"], model.encoder, rows)
        facts["scikit_learn"], facts["scikit_learn_imports"] = code


def _bases(windows: list[TableWindow], models: dict[str, Model]) -> dict[str, str]:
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
