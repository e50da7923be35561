"""What finished exact trials tell later batches. It is handed over, so a batch stays pure."""

import math
from dataclasses import replace

from pipeline.results.record import Tables
from pipeline.sweep.planning.study import Study
from pipeline.sweep.running.batch import Batch
from pipeline.sweep.running.scoring import SCORES, Optimum


class Known:
    def __init__(self, study: Study) -> None:
        self._study = study
        self._optima: dict[int, Optimum] = {}  # by problem
        self._paths: dict[int, list[tuple[float, int, Tables]]] = {}  # by window: λ, trial, tables

    def add(self, batch: Batch, tables: Tables) -> None:
        if batch.method.solver.takes_steps:
            return
        trials = tables.trials
        values = (trials["final_objective"] / trials["scale"]).tolist()
        scores = zip(*(trials[column].tolist() for column in SCORES), strict=True)
        for row, value, own in zip(batch.rows, values, scores, strict=True):
            if not math.isnan(value):
                self._optima.setdefault(row["problem"], Optimum(value, own))
                self._paths.setdefault(row["window"], []).append(
                    (row["lambda"], row["trial"], tables)
                )

    def inform(self, batch: Batch) -> Batch:
        top = max(batch.rows, key=lambda row: row["lambda"])
        window = self._study.windows[top["window"]]
        if window.guide is not None:
            return replace(batch, optima=tuple(self._optima.get(r["problem"]) for r in batch.rows))
        if window.id not in self._paths:
            return batch
        _, trial, tables = min(self._paths[window.id], key=lambda at: abs(at[0] - top["lambda"]))
        return replace(
            batch, start=tables.weights_of(trial, window.workload.features, window.workload.outputs)
        )
