"""A sweep's tables as child runs."""

import json
import math
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from pipeline.results.schema import OPTIONS, SETTINGS, WITHIN_A_WINDOW, Kind, Manifest, Origin
from pipeline.results.scores import metric_of
from pipeline.results.tables import Tables
from pipeline.tracking.address import mask_passwords
from pipeline.tracking.stores.store import (
    NAME_LIMIT,
    PARAM_LIMIT,
    PARENT_TAG,
    TAG_LIMIT,
    Metric,
    Run,
    RunInput,
    storable,
    valid_key,
    valid_keys,
    valid_text,
)
from pipeline.tracking.ui.colours import COLOUR_TAG, Palette

CURVES = {"curve/objective": "objective_value", "curve/relative_gap": "relative_gap"}
CURVE_POINTS = 30

_NAMED = (*OPTIONS, "init", "data", "validation")  # their values say what they are
_OF_STEPS = ("solver", "schedule", "init", "seed")
_COUNTS = ("diverged", "diverged_folds", "epochs", "gradients")
# These are not logged for a diverged trial: one value of 1e300 would flatten every chart.
_MEASURES = (
    *("val_loss", "val_se", "train_loss"),
    *("final_objective", "certificate", "nonzeros", "weight_norm"),
)
# For the same reason its curves end before the objective has grown by this factor.
_RUNAWAY = 1e3


class Translator:
    """Turns rows of one sweep's trials table into what MLflow stores."""

    learning_curve: str | None = None
    """The metric that is charted by epoch, if not the gap to an optimum."""

    def __init__(self, manifest: Manifest) -> None:
        created = datetime.fromisoformat(manifest["created"])
        self.start = round(created.replace(tzinfo=created.tzinfo or UTC).timestamp() * 1000)
        self.keys = valid_keys([*manifest["parameters"], *manifest["constants"]])
        self.columns: list[str] = manifest["parameters"]
        self.constants = {
            self.keys[key]: _text(value)
            for key, value in manifest["constants"].items()
            if key not in self.columns
        }
        tags = {**manifest.get("tags", {}), "sweep": manifest["name"], "sweep_id": manifest["id"]}
        self.tags = {key: valid_text(value, TAG_LIMIT) for key, value in tags.items()}
        self.knows_optimum = not manifest["configs"][0]["function"]
        """Whether its curves have a gap to the least value."""
        self._swept = _swept(manifest)
        self._rescales = "objective" in self._swept
        self._metric, self._sign = _metric(manifest, self._swept)
        self.score = valid_key(f"val_{self._metric}") if self._metric else "score"
        """The metric that ranks the trials."""
        self.datasets = {entry["dataset"]: _dataset(entry) for entry in manifest["datasets"]}

    def name(self, row: Mapping[Any, Any]) -> str:
        """What was swept comes first, since the UI shows only some 22 characters."""
        exact = row["kind"] == Kind.EXACT
        keys = [
            key
            for key in self._swept
            if not (_missing(row.get(key)) or (exact and key in _OF_STEPS))
        ]
        words = [
            _text(row[key])
            if key in _NAMED
            else f"{key.rpartition('.')[2]}={_text(row[key])[-20:]}"
            for key in keys
        ]
        words += ["exact"] if exact else [] if _missing(row["eta"]) else [f"η={_short(row['eta'])}"]
        words += [f"λ={_short(row['lambda'])}"] if row["lambda"] else []
        return valid_text(" ".join([*words, f"#{row['trial']}"]), NAME_LIMIT - 10)

    def axis(self, key: str) -> str:
        """The metric by which η or λ is charted. Beside `average`, `total` is converted to it."""
        return f"hp/log10_{key}" + "_as_average" * self._rescales

    def place(self, key: str, row: Mapping[Any, Any]) -> float:
        """The value of the metric `axis(key)`. NaN unless the trial's η or λ is above 0."""
        if not (row.get(key) or 0) > 0:
            return math.nan
        power = 1 if key == "eta" else -1
        return math.log10(row[key]) + power * math.log10(row["scale"]) * self._rescales

    def named_score(self, row: Mapping[Any, Any]) -> list[Metric]:
        """The score as users know it: an AUC is 0.99, though the record ranks by -0.99."""
        if row["diverged"] or _missing(row["score"]) or not storable(row["score"]):
            return []
        # Stored queries may name `score`, so it stays wherever it has the same sign.
        names = {self.score} if self._sign < 0 else {self.score, "score"}
        return [(name, self._sign * row["score"], 0) for name in sorted(names)]

    def params(self, row: Mapping[str, Any]) -> dict[str, str]:
        present = (key for key in self.columns if not _missing(row.get(key)))
        return {self.keys[key]: _text(row[key]) for key in present} | self.constants

    def metrics(self, row: Mapping[str, Any], extra: tuple[str, ...] = ()) -> list[Metric]:
        names = _COUNTS if row["diverged"] else _COUNTS + _MEASURES + extra
        values = {name: row.get(name) for name in names}
        # MLflow sorts and filters parameters as text, so the numeric ones are metrics as well.
        values |= {f"hp/{self.keys[key]}": row.get(key) for key in self.columns}
        values["log10_epochs"] = math.log10(row["epochs"] or 1)
        if self._metric and "test_metric" in values:
            values[valid_key(f"test_{self._metric}")] = values.pop("test_metric")
        for key in ("eta", "lambda"):
            if (row.get(key) or 0) > 0:
                values[f"hp/log10_{key}"] = math.log10(row[key])
                values[self.axis(key)] = self.place(key, row)
        return self.named_score(row) + [
            (key, float(value), 0)
            for key, value in values.items()
            if isinstance(value, int | float) and storable(value)
        ]

    def runs(
        self, tables: Tables, wanted: set[int], parent_id: str, begun: Mapping[int, str]
    ) -> Iterator[Run]:
        """A finished run for each wanted trial, built as it is asked for.

        `begun` has the run ids of trials that a store already holds in part.
        """
        curves = _Curves(tables.curves)
        for row in rows_of(tables, wanted):
            points = curves.of(row["trial"], row["diverged"])
            yield self.run(row, points, parent_id, begun.get(row["trial"]))

    def run(
        self, row: Mapping[str, Any], points: list[Metric], parent_id: str, id: str | None
    ) -> Run:
        return Run(
            id=id,
            name=self.name(row),
            status="FINISHED",
            # Trials advance together, so none has a duration of its own.
            start=self.start,
            end=self.start,
            params=self.params(row),
            tags={
                **self.tags,
                "role": "trial",
                "trial": str(row["trial"]),
                "round": str(row["round"]),
                "kind": row["kind"],
                "outcome": row["outcome"],
                COLOUR_TAG: Palette().colour(row),
                PARENT_TAG: parent_id,
            },
            metrics=self.metrics(row) + points,
            datasets=[self.datasets[row["dataset"]]],
        )


def rows_of(tables: Tables, wanted: set[int]) -> Iterator[dict[str, Any]]:
    """As plain values. `to_dict` takes some milliseconds even for one row."""
    columns = tables.trials.columns.tolist()
    rows = (dict(zip(columns, row, strict=True)) for row in tables.trials.to_numpy(dtype=object))
    return (row for row in rows if row["trial"] in wanted)


class _Curves:
    def __init__(self, table: pd.DataFrame) -> None:
        order = np.lexsort((table["epoch"], table["trial"]))
        self.trial = table["trial"].to_numpy()[order]
        self.epoch = table["epoch"].to_numpy(dtype=int)[order]
        self.values = {
            key: table[column].to_numpy(dtype=float)[order]
            for key, column in CURVES.items()
            if column in table
        }

    def of(self, trial: int, diverged: bool) -> list[Metric]:
        first, stop = self.trial.searchsorted((trial, trial + 1)).tolist()
        if diverged:
            objective = self.values["curve/objective"][first:stop].tolist()
            beyond = (
                i for i, value in enumerate(objective) if value > _RUNAWAY * abs(objective[0])
            )
            stop = first + next(beyond, len(objective))
        kept = thinned(stop - first)
        epochs = self.epoch[first:stop].tolist()
        points: list[Metric] = []
        for key, column in self.values.items():
            values = column[first:stop].tolist()
            points += [(key, values[i], epochs[i]) for i in kept if storable(values[i])]
        return points


@cache
def thinned(length: int) -> tuple[int, ...]:
    """Positions to keep in a recorded curve: the first few, the last, and every k-th between.

    The record's epochs are log-spaced with odd gaps. An odd k preserves both, so an oscillation
    of period two still shows.
    """
    if length <= CURVE_POINTS:
        return tuple(range(length))
    head = 4
    stride = math.ceil((length - head) / (CURVE_POINTS - head - 1)) | 1
    return (*range(head), *range(head, length - 1, stride), length - 1)


def _metric(manifest: Manifest, swept: list[str]) -> tuple[str | None, int]:
    """What ranks the trials, unless their one loss does, and the sign that it has in `score`."""
    if (metric := metric_of(manifest["configs"][0])).maximise:
        return metric.name, metric.sign
    losses_compete = any(key.partition(".")[0] == "loss" for key in swept)
    return "squared_error" if losses_compete and len(manifest["datasets"]) == 1 else None, 1


def _swept(manifest: Manifest) -> list[str]:
    """The settings besides η and λ that tell this sweep's trials apart."""
    chosen = [{**config, **config["choices"]} for config in manifest["configs"]]
    return [
        key
        for key in sorted(manifest["parameters"], key=lambda key: key in WITHIN_A_WINDOW)
        if key not in ("eta", "lambda", "budget")
        and (key not in (*SETTINGS, *OPTIONS) or len({str(config[key]) for config in chosen}) > 1)
    ]


def _short(number: float) -> str:
    if 0.01 <= number < 1000:
        return f"{number:.3g}"
    mantissa, _, exponent = f"{number:.1e}".partition("e")
    return f"{mantissa.removesuffix('.0')}e{int(exponent)}" if exponent else mantissa


def _missing(value: object) -> bool:
    return value is None or value is pd.NA or (isinstance(value, float) and math.isnan(value))


def _text(value: object) -> str:
    if isinstance(value, bool | list | dict) or value is None:
        value = json.dumps(value, ensure_ascii=False)
    elif isinstance(value, float):
        # A column with gaps holds its integers as floats.
        return repr(value).removesuffix(".0")
    return valid_text(mask_passwords(str(value)), PARAM_LIMIT)


def _dataset(entry: Origin) -> RunInput:
    return RunInput(
        name=valid_text(entry["name"], NAME_LIMIT) or "data",
        digest=entry["fingerprint"][:8],
        source_type="local",
        source=json.dumps({"uri": str(entry["source"])}),
        profile=json.dumps({"num_rows": entry["n_rows"]}),
    )
