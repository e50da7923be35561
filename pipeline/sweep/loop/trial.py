"""One call of the user's loop, wherever it runs."""

import gc
import json
import math
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.core.outcome import COMPLETED, DIVERGED, FAILED, PRUNED, RUNNING
from pipeline.errors import UserError, own_traceback
from pipeline.results.scores import Metric
from pipeline.results.tables import Tables
from pipeline.results.yielded import LOSSES, column
from pipeline.sweep.loop.race import Pace
from pipeline.sweep.running.batch import Batch

_BLOW_UP = 100.0  # times the loss after the first epoch, which no spike or overfitting reaches
_COLLECT_AFTER = 1.0  # seconds. A model in a cycle of references is freed only by a slow collection


@dataclass
class Trace:
    """What a trial has done so far. Its file holds one change a line."""

    started: float = math.nan
    seconds: float = math.nan
    numbers: list[dict[str, float]] = field(default_factory=list)
    """By epoch."""
    returned: bool = False
    """Whether the loop gave one result for all its epochs."""
    outcome: str = RUNNING
    error: str | None = None
    _position: int = 0

    @property
    def is_kept(self) -> bool:
        """Whether a resumed sweep takes it as it is. A failure may have been the interruption."""
        return self.outcome not in (RUNNING, FAILED)

    def apply(self, change: Mapping[str, Any]) -> None:
        for name, value in change.items():
            if name == "numbers":
                self.numbers.append(value)
            else:
                setattr(self, name, value)

    def catch_up(self, path: Path | None) -> bool:
        """Apply the file's new lines, and say if there were any. A kill may cut the last short."""
        before = self._position
        with suppress(OSError, ValueError), Path(path or os.devnull).open("rb") as file:
            file.seek(before)
            while (line := file.readline()).endswith(b"\n"):
                self.apply(json.loads(line))
                self._position += len(line)
        return self._position > before


@dataclass(frozen=True, eq=False)
class Job:
    """A trial with all that decides when it stops. It may be sent to another machine."""

    batch: Batch
    arguments: Mapping[str, Any]
    """Those that the search chooses."""
    metric: Metric
    limit: int
    """It is stopped once it has yielded so often, with the outcome `at_limit`."""
    at_limit: str
    length: int
    """The epochs that a loop counts for if it returns once."""
    pace: Pace | None
    file: Path | None
    """Tells the driver of each epoch, and keeps the result until the driver has stored it."""

    def __call__(self, loops: Mapping[int, Callable[..., Any]]) -> Tables:
        """`loops` has each window's function, with its fixed arguments."""
        return self.tables(self.run(lambda: loops[self.window](**self.arguments)))

    @property
    def window(self) -> int:
        return self.batch.rows[0]["window"]

    def run(self, start: Callable[[], Any]) -> Trace:
        if (trace := Trace()).catch_up(self.file) and trace.is_kept:
            return trace
        trace, clock = Trace(), time.perf_counter()
        with ExitStack() as stack:
            file = None
            with suppress(OSError):  # a remote worker lacks the folder
                if self.file:
                    file = stack.enter_context(self.file.open("w", buffering=1))

            def note(**change: Any) -> None:
                trace.apply(change)
                if file:
                    file.write(json.dumps(change) + "\n")

            note(started=time.time())
            try:
                outcome, error = self._follow(start, note), None
            except (Exception, SystemExit) as raised:
                outcome = FAILED
                error = str(raised) if isinstance(raised, UserError) else own_traceback(raised)
            note(outcome=outcome, error=error, seconds=time.perf_counter() - clock)
        if trace.seconds > _COLLECT_AFTER:
            gc.collect()
        return trace

    def _follow(self, start: Callable[[], Any], note: Callable[..., None]) -> str:
        epochs, best = start(), list[float]()
        if not isinstance(epochs, Iterator):
            note(numbers=(numbers := self._numbers(epochs)), returned=True)
            return COMPLETED if self._is_finite(numbers) else DIVERGED
        try:
            for numbers in map(self._numbers, epochs):
                note(numbers=numbers)
                score = self.metric.sign * numbers[self.metric.column]
                if not self._is_finite(numbers) or (best and self._blew_up(score, best[0])):
                    return DIVERGED
                best.append(min(score, best[-1]) if best else score)
                if len(best) == self.limit:
                    return self.at_limit
                if self.pace and self.pace.is_lost(best):
                    return PRUNED
        finally:
            if close := getattr(epochs, "close", None):
                close()
        if not best:
            raise UserError("The loop ended before it yielded a score.")
        return COMPLETED

    def _numbers(self, given: Any) -> dict[str, float]:
        """Anything that `float` takes is a number, such as a scalar of PyTorch or JAX."""
        name, found = self.metric.name, {}
        for key, value in (given if isinstance(given, Mapping) else {name: given}).items():
            if not isinstance(value, str | bytes):
                with suppress(TypeError, ValueError, RuntimeError):
                    # PyTorch warns of a scalar that still has its gradient.
                    plain = value.detach() if hasattr(value, "detach") else value
                    found[column(str(key))] = float(plain)
        if column(name) in found:
            return found
        if isinstance(given, Mapping):
            keys = ", ".join(map(str, given))
            raise UserError(f"The loop gave no number as {name}, among {keys}. Set metric=KEY.")
        raise UserError(
            f"The loop gave {given!r:.60}. Yield or return a number, or a dict of them."
        )

    def _is_finite(self, numbers: Mapping[str, float]) -> bool:
        watched = self.metric.column, *LOSSES
        return all(math.isfinite(numbers.get(name, 0.0)) for name in watched)

    def _blew_up(self, score: float, first: float) -> bool:
        """Only a positive loss has a scale. The leader's guards against a first one near 0."""
        return first > 0 and score > _BLOW_UP * max(first, self.pace.best[0] if self.pace else 0)

    def tables(self, trace: Trace, since: int = 0) -> Tables:
        """The curves leave out the first `since` epochs."""
        name, count = self.metric.column, len(trace.numbers)
        epochs = [self.length] if trace.returned else range(1, count + 1)
        found: dict[str, Any] = {"outcome": trace.outcome, "epochs": epochs[-1] if count else 0}
        found |= {"started": trace.started, "seconds": trace.seconds, "error": trace.error}
        if trace.outcome in (COMPLETED, PRUNED):
            at = min(range(count), key=lambda i: self.metric.sign * trace.numbers[i][name])
            found |= {"val_loss": math.nan, **trace.numbers[at], "best_epoch": epochs[at]}
            found["score"] = self.metric.sign * found[name]
        shown = trace.numbers[since:]
        keys = dict.fromkeys(key for numbers in shown for key in numbers)
        curves = {key: [numbers.get(key, math.nan) for numbers in shown] for key in keys}
        ids = {"trial": self.batch.rows[0]["trial"], "epoch": epochs[since:]}
        frame = pd.DataFrame({**ids, "objective_value": curves[name], **curves}) if shown else None
        return self.batch.tables(found, frame)


class Launcher:
    """A `train` that starts its own jobs, as a Hydra app does."""

    keys: Mapping[str, str]
    """Its own names for `eta`, `lam` and `seed`."""

    def launch(self, calls: Sequence[tuple[Job, Mapping[str, Any]]]) -> Iterable[Trace]:
        """Run each job, with these fixed arguments beside its own."""
        raise NotImplementedError
