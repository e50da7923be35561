"""A training loop's trials as child runs. They have durations, and curves of what they yielded."""

import math
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from pipeline.core.outcome import FAILED, RUNNING
from pipeline.results.schema import Manifest
from pipeline.results.scores import metric_of
from pipeline.results.tables import Tables
from pipeline.results.yielded import yielded
from pipeline.tracking.address import mask_passwords
from pipeline.tracking.stores.store import (
    NOTE_TAG,
    TAG_LIMIT,
    Metric,
    Run,
    Status,
    storable,
    valid_keys,
    valid_text,
)
from pipeline.tracking.trials import Translator, rows_of

_STATUS: dict[str, Status] = {RUNNING: "RUNNING", FAILED: "FAILED"}
_TRACEBACK = 6000  # characters from its end, which fit a tag even when indented


def translator_of(manifest: Manifest) -> Translator:
    return LoopTranslator(manifest) if manifest["configs"][0]["train"] else Translator(manifest)


class LoopTranslator(Translator):
    def __init__(self, manifest: Manifest) -> None:
        super().__init__(manifest)
        self._column = metric_of(manifest["configs"][0]).column
        self.score = valid_keys([self._column])[self._column]
        self.learning_curve = f"curve/{self.score}"

    def named_score(self, row: Mapping[Any, Any]) -> list[Metric]:
        return []  # it is among the numbers that the loop yielded

    def metrics(self, row: Mapping[str, Any], extra: tuple[str, ...] = ()) -> list[Metric]:
        found = super().metrics(row, ("best_epoch", "seconds"))
        if row["outcome"] == RUNNING:  # the others are not final
            return [metric for metric in found if metric[0].startswith("hp/")]
        best = row.get(self._column)
        is_new = best is not None and storable(best) and self.score not in (m[0] for m in found)
        return [*found, (self.score, row[self._column], 0)] if is_new else found

    def runs(
        self, tables: Tables, wanted: set[int], parent_id: str, begun: Mapping[int, str]
    ) -> Iterator[Run]:
        """The curves of a running trial may hold just its newest epochs."""
        keys = valid_keys(yielded(tables.curves))
        curves = {name: tables.curves[name].to_numpy() for name in ("trial", "epoch", *keys)}
        for row in rows_of(tables, wanted):
            first, stop = curves["trial"].searchsorted([row["trial"], row["trial"] + 1])
            # The last epoch of a blow-up would flatten every other curve in a chart.
            own = {
                name: each[first : stop - row["diverged"]].tolist() for name, each in curves.items()
            }
            points = [
                (f"curve/{key}", value, epoch)
                for name, key in keys.items()
                for value, epoch in zip(own[name], own["epoch"], strict=True)
                if storable(value)
            ]
            run = self.run(row, points, parent_id, begun.get(row["trial"]))
            tags, end = {**run.tags, "purpose": row["purpose"]}, row["started"] + row["seconds"]
            if row["outcome"] == FAILED:
                error = valid_text(mask_passwords(row["error"])[-_TRACEBACK:], TAG_LIMIT)
                note = textwrap.indent("\n".join(error.splitlines()), "    ")
                tags |= {"error": error, NOTE_TAG: valid_text(note, TAG_LIMIT)}
            yield replace(
                run,
                status=_STATUS.get(row["outcome"], "FINISHED"),
                start=round(1000 * row["started"]),
                end=None if math.isnan(end) else round(1000 * end),
                tags=tags,
            )
