"""A task of made-up curves, with which the search is tested apart from any model."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pipeline.core.inits import Zeros
from pipeline.core.scale import Scale
from pipeline.core.trials import checkpoints
from pipeline.results.schema import Kind
from pipeline.sweep.axis import ETA, LAMBDA, parse_values
from pipeline.sweep.concluding.summary import conclude
from pipeline.sweep.planning.plan import Plan
from pipeline.sweep.planning.study import Study
from pipeline.sweep.searching.search import search
from pipeline.sweep.spans import Span
from pipeline.sweep.spec import Grid, Option, Zoom
from pipeline.sweep.task import Task, Window

ARRIVED, BLOWN = 1e-12, 1e4


def valley(at, width=1.0):
    return lambda x: 1 + (np.log10(x / at) / width) ** 2


def descent(flat=0.1):
    """The gap of gradient descent on a bowl with the curvatures 1 and `flat`."""
    return lambda eta, t, **_: ((1 - eta) ** (2 * t) + (1 - eta * flat) ** (2 * t)) / 2


class OwnGrid(Grid):
    def at(self, values):
        return replace(self, setting=(self.setting, *values.values()), labels=values, values=values)


class MadeUp(Task):
    """`score(λ, …)` is that of the optimum, and `gap(η, epochs, …)` the way there."""

    def __init__(self, score, gap, guided, error, stopping_early, facts):
        self.score, self.gap, self.guided, self.error = score, gap, guided, error
        self.stopping_early = stopping_early
        self.kind_of_window = type("Own", (Window,), {"function": 0, **facts})

    def settings(self, grid, may_guide):
        own = {Kind.STEPS: grid.setting}
        of_score = tuple(value for key, value in grid.values.items() if key.startswith("loss"))
        return own | {Kind.EXACT: ("exact", of_score)} if self.guided else own

    def window(self, blank, setting):
        window = self.kind_of_window(**vars(blank))
        (grid,) = blank.grids.values()
        window.function = tuple(v for key, v in grid.values.items() if key.startswith("loss"))
        return window

    def run(self, batch):
        found, curves = zip(*(self._trial(row) for row in batch.rows), strict=True)
        columns = {key: [each[key] for each in found] for key in found[0]}
        return batch.tables(columns, None if batch.kind == Kind.EXACT else pd.concat(curves))

    def _trial(self, row):
        keys = {key.partition(".")[2]: value for key, value in row.items() if "." in key}
        score = self.score(row["lambda"], **{k: v for k, v in keys.items() if k == "x"})
        epochs, gaps = np.zeros(1, int), np.zeros(1)
        if row["kind"] != Kind.EXACT:
            epochs = np.array(checkpoints(row["budget"], 0.1))
            with np.errstate(all="ignore"):
                gaps = self.gap(row["eta"], 1.0 * epochs, lam=row["lambda"], **keys)
            ends = np.flatnonzero((gaps <= ARRIVED) | ~(gaps < BLOWN))
            stop = ends[0] + 1 if len(ends) else None
            epochs, gaps = epochs[:stop], gaps[:stop]
        outcome = "unfinished" if gaps[-1] < gaps[len(gaps) // 2] else "stalled"
        outcome = (
            "converged" if gaps[-1] <= ARRIVED else outcome if gaps[-1] < BLOWN else "diverged"
        )
        score += self.stopping_early(row["lambda"], gaps[-1])
        if outcome == "diverged" or (row["kind"] == Kind.RACE and outcome != "converged"):
            score = np.nan
        found = {
            "outcome": outcome,
            "epochs": epochs[-1],
            "final_objective": np.nan if outcome == "diverged" else 1 + gaps[-1],
            "score": score,
            "score_folds": score + self.error * np.array([-1.0, 1.0]),
        }
        curve = {"trial": row["trial"], "epoch": epochs, "gradients": 1.0 * epochs}
        return found, pd.DataFrame(curve | {"objective_value": 1 + gaps, "relative_gap": gaps})


def searched(
    score=lambda lam: 1.0,
    gap=None,
    eta="auto",
    lam=1.0,
    ranges=None,
    guided=True,
    error=0.0,
    stopping_early=lambda lam, gap: gap,
    zoom=None,
    **facts,
):
    """The trials and the findings. `facts` replace what a `Window` states."""
    task = MadeUp(score, gap or descent(), guided, error, stopping_early, facts)
    spans = {
        key: Span(Scale("log", (1e-3, 1e3), ends), ends) for key, ends in (ranges or {}).items()
    }
    axes = parse_values(ETA, eta), parse_values(LAMBDA, lam)
    grid = OwnGrid(
        "own", Option.of("zeros", Zeros()), 0, *axes, dict.fromkeys(spans, np.nan), spans
    )
    found = search(Plan(Study(task, [grid], zoom or Zoom()), batch_trials=100))
    return found.tables.trials, conclude(found).findings


def stop(findings):
    return findings["zoom"]["windows"][0]["stop"]
