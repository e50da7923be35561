"""A real sweep's record with made-up trials, and ways to log them and read them back."""

import json
import tempfile
import uuid
from copy import deepcopy
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pipeline import api
from pipeline.results.files import read_json, to_json, write_json
from pipeline.results.record import Record
from pipeline.results.tables import Tables
from pipeline.tracking.address import find
from pipeline.tracking.tracker import Logged, Tracker

# As in a record: every epoch up to 30, then odd gaps of about 10%.
EPOCHS = list(range(31))
while len(EPOCHS) < 70:
    EPOCHS.append(EPOCHS[-1] + (EPOCHS[-1] // 10 | 1))


@cache
def real() -> Record:
    """Supplies every key and column that these tests do not vary."""
    with tempfile.TemporaryDirectory() as folder:
        return api.run("eta=0.1", "lambda=1", tracking="none", report=False, output_dir=folder)


def real_model() -> dict[str, Any]:
    return read_json(Path(__file__).parents[1] / "results/format_2/model.json")


def make_tables(n: int) -> Tables:
    """GD on a parabola with L = 2. The last trial diverges, and the one before it oscillates."""
    trial = np.arange(n)
    eta = np.r_[np.geomspace(1e-3, 0.4, n)[: max(n - 2, 1)], 0.999, 1e3][:n]
    lam = np.array([1e-5, 2.0, 10.0])[trial % 3]
    diverged = eta > 1
    epochs = np.array(EPOCHS)
    with np.errstate(over="ignore"):
        gap = np.maximum(np.abs(1 - 2 * eta[:, None]) ** (2.0 * epochs), 1e-16)
        gap *= np.where((eta[:, None] > 0.5) & (epochs % 2 == 1), 0.5, 1)
    score = np.where(diverged, np.nan, 3 + np.abs(np.log10(lam)) + np.minimum(gap[:, -1], 1))
    trials = (
        real()
        .trials.iloc[[0] * n]
        .reset_index(drop=True)
        .assign(
            **{
                "trial": trial,
                "round": trial // 100,
                "eta": eta,
                "lambda": lam,
                "objective": np.array(["average", "total"])[trial % 2],
                "outcome": np.select(
                    [diverged, gap[:, -1] < 1e-9], ["diverged", "converged"], "unfinished"
                ),
                "diverged": diverged,
                "epochs": EPOCHS[-1],
                "budget": EPOCHS[-1],
                "final_objective": 1 + gap[:, -1],
                "train_loss": score - 1,
                "val_loss": score,
                "val_se": score / 10,
                "score": score,
            }
        )
    )
    curves = pd.DataFrame(
        {
            "trial": trial.repeat(len(epochs)),
            "epoch": np.tile(epochs, n),
            "objective_value": 1 + gap.ravel(),
            "relative_gap": gap.ravel(),
        }
    )
    weights = pd.DataFrame({"trial": trial, "feature": "x", "weight": 1.0})
    return Tables(trials, curves[np.isfinite(gap.ravel())], weights)


def make_record(
    output_dir: Path,
    n: int = 6,
    verdict: str = "The winner is λ = 2.\nIt converged.",
    model: dict[str, Any] | None = None,
    **changes: Any,
) -> Record:
    """A finished sweep on disk. `changes` go to its manifest."""
    sweep_id = uuid.uuid4().hex
    identity = {"id": sweep_id, "name": f"sweep-{sweep_id[:6]}"}
    manifest = real().manifest | identity | {"created": datetime.now(UTC).isoformat()} | changes
    tables, summary = make_tables(n), deepcopy(real().summary)
    (row,) = tables.trials.nsmallest(1, "score").to_dict("records")
    best = json.loads(to_json(summary["best"] | row | {"test_loss": 3.5}))
    summary["winners"][0] |= {"best": best, "model": model and "model.json"}
    outcomes = tables.trials["outcome"].value_counts().to_dict()
    summary |= {"verdict": verdict, "best": best, "outcomes": outcomes}
    folder = output_dir / "sweeps" / f"sweep-{sweep_id[:6]}"
    tables.write(folder)
    if model:
        write_json(folder / "model.json", model)
    (folder / "report.html").write_text("<h1>The report</h1>")
    write_json(folder / "manifest.json", manifest)
    write_json(folder / "summary.json", summary)
    return Record(tables.trials, tables.curves, tables.weights, folder, summary, manifest)


def part(record: Record, trials: range) -> Tables:
    tables = (record.trials, record.curves, record.weights)
    return Tables(*(table[table["trial"].isin(trials)] for table in tables))


def tracker(
    record: Record,
    uri: str | None = None,
    warnings: list[str] | None = None,
    experiment: str = "etasweep",
) -> Tracker:
    warn = print if warnings is None else warnings.append
    home = record.folder.parents[1]
    return Tracker(home, record.folder, record.manifest, find(uri, home), experiment, warn)


def log(record: Record, uri: str | None = None, experiment: str = "etasweep") -> Logged:
    """Log a whole sweep, which must succeed."""
    with tracker(record, uri, experiment=experiment) as tracking:
        logged = tracking.finish(record)
    assert logged.complete, logged.problem
    return logged
