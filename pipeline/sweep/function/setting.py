"""What the trials of a function's window share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.function.calling import Function
from pipeline.core.signatures import signature_of
from pipeline.data.spec import DataSpec
from pipeline.data.splitting.splitters import Splitter
from pipeline.errors import UserError, own_traceback
from pipeline.sweep.spec import Grid, Option
from pipeline.sweep.stepping.setting import Stepping

MAX_WEIGHTS = 50_000_000  # of one trial, whose solver holds about ten such arrays


@dataclass(frozen=True, kw_only=True)
class Setting(Stepping):
    function: Option[Callable[..., Any]]
    gradient: Option[Callable[..., Any]] | None
    batched: bool
    start: Option[Any]
    """Weights, their number, a function that draws them, or None for one per feature."""
    args: Option[dict[str, Any]]
    data: DataSpec | None
    validation: Option[Splitter] | None

    @property
    def name(self) -> str:
        return self.function.name.rpartition(".")[2].strip("<>")

    @property
    def validated(self) -> bool:
        return bool(self.validation and self.validation.value.scores)

    def bound(self) -> Function:
        """The function with its `args`."""
        gradient = with_arguments(self.gradient.value, self.args.value) if self.gradient else None
        return Function(
            with_arguments(self.function.value, self.args.value), gradient, self.batched
        )


def takes(function: Callable[..., Any], name: str) -> bool:
    parameters = signature_of(function).parameters
    return name in parameters or any(p.kind == p.VAR_KEYWORD for p in parameters.values())


def with_arguments(function: Callable[..., Any], args: Mapping[str, Any]) -> Callable[..., Any]:
    own = {name: value for name, value in args.items() if takes(function, name)}
    return partial(function, **own) if own else function


def first_weights(grid: Grid, features: int) -> Array:
    """Those of `start`, plus those of `init`."""
    setting: Setting = grid.setting
    start = features if setting.start.value is None else setting.start.value
    if callable(start):
        # A stream of its own, since `init` and the shuffling draw from this seed too.
        rng = np.random.default_rng([grid.seed, 2])
        try:
            start = with_arguments(start, setting.args.value)(features, rng)
        except Exception as error:
            raise UserError(
                "`start` is called with the number of features and a random generator, and it "
                f"raised an exception.\n{own_traceback(error)}"
            ) from error
    if isinstance(start, int | np.integer) and 1 <= start <= MAX_WEIGHTS:
        start = np.zeros(start)
    weights = np.asarray(start)
    if weights.ndim != 1 or not weights.size or weights.dtype.kind not in "iuf":
        raise UserError(
            f"start={setting.start.name} gives no first weights. Give one flat list of numbers, "
            f"or how many there are, up to {MAX_WEIGHTS:,}. The function can reshape them."
        )
    return weights.astype(float) + grid.init.value.weights(len(weights), grid.seed)
