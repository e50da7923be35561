"""Which rows are set aside for the test, and the ways to divide the others for validation."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from pipeline.core.arrays import Array, Matrix
from pipeline.data.limits import require_room
from pipeline.errors import UserError

_HOLDOUT_GROUPS = 10  # held-out rows are scored in groups, which gives a standard error


@dataclass(frozen=True, eq=False)
class Rows:
    X: Matrix  # float64, C-ordered or CSR; in the user's units; NaN where a number is missing
    y: np.ndarray  # float64: numbers as they are, two labels as 0 and 1
    lines: Array | None = None  # each row's number in its file, for messages


def set_aside(rows: Array, fraction: float, seed: int) -> tuple[Array, Array]:
    """Training and test rows, each in file order. At least one row is left for training."""
    size = min(max(round(fraction * len(rows)), fraction > 0), len(rows) - 1)
    held_out = np.zeros(len(rows), dtype=bool)
    held_out[np.random.default_rng(seed).permutation(len(rows))[:size]] = True
    return rows[~held_out], rows[held_out]


class Fold(NamedTuple):
    """The blocks that one fit trains on, and those that score it, each on its own."""

    train: Sequence[int]
    held_out: Sequence[int] = ()


@dataclass(frozen=True, eq=False)
class Partition:
    blocks: list[Array]
    """Positions among the training rows. Fits that name the same block share its memory."""
    whole: Fold
    folds: list[Fold]

    @property
    def training_share(self) -> float:
        """Of the rows, in the smallest fit."""
        sizes = np.array([len(block) for block in self.blocks])
        rows = [sizes[list(fit.train)].sum() for fit in (self.whole, *self.folds)]
        return float(min(rows) / rows[0])


@runtime_checkable
class Splitter(Protocol):
    scores: bool = True
    """Whether it has any fold."""

    def partition(self, rows: Rows, stratify: bool, seed: int) -> Partition: ...


@dataclass(frozen=True)
class NoValidation(Splitter):
    scores = False

    def partition(self, rows: Rows, stratify: bool, seed: int) -> Partition:
        return Partition([np.arange(len(rows.y))], Fold([0]), [])


@dataclass(frozen=True)
class KFold(Splitter):
    folds: int

    def __post_init__(self) -> None:
        if not self.folds >= 2 or self.folds % 1:
            raise UserError(f"validation.folds={self.folds} must be a whole number from 2.")

    def partition(self, rows: Rows, stratify: bool, seed: int) -> Partition:
        k = int(self.folds)
        order = _shuffled(rows.y, stratify, seed, len(rows.y) >= k, f"folds={k}")
        folds = [Fold([*range(held), *range(held + 1, k)], [held]) for held in range(k)]
        return Partition([np.sort(order[i::k]) for i in range(k)], Fold(range(k)), folds)


@dataclass(frozen=True)
class Holdout(Splitter):
    fraction: float

    def __post_init__(self) -> None:
        if not 0 < self.fraction < 1:
            raise UserError(f"validation.fraction={self.fraction} must lie between 0 and 1.")

    def partition(self, rows: Rows, stratify: bool, seed: int) -> Partition:
        n = len(rows.y)
        held = round(n * self.fraction)
        order = _shuffled(rows.y, stratify, seed, 2 <= held <= n - 2, f"fraction={self.fraction}")
        picks = ((np.arange(held) + 0.5) * n / held).astype(int)
        k = min(_HOLDOUT_GROUPS, held)
        blocks = [np.delete(order, picks), *(order[picks[i::k]] for i in range(k))]
        return Partition([*map(np.sort, blocks)], Fold(range(k + 1)), [Fold([0], range(1, k + 1))])


def _shuffled(y: Array, stratify: bool, seed: int, enough: bool, key: str) -> Array:
    """The rows in an order of which every even sample is random, and has the classes' shares."""
    if not enough:
        raise UserError(
            f"Too few training rows ({len(y)}) for validation.{key}. "
            "Change that, lower data.test_fraction, add rows, or use validation=none."
        )
    if stratify and min(np.sum(y == y.min()), np.sum(y == y.max())) < 2:
        raise UserError(
            "One class has a single training row, so it cannot be both learnt and "
            "validated. Add rows of that class, or use validation=none."
        )
    order = np.random.default_rng([seed, len(y)]).permutation(len(y))
    return order[np.argsort(y[order], kind="stable")] if stratify else order


@dataclass(frozen=True)
class ScikitLearn(Splitter):
    """Anything with `split(X, y)`. Its folds may overlap in any way, so each has its own rows."""

    splitter: Any

    def partition(self, rows: Rows, stratify: bool, seed: int) -> Partition:
        splitter, (n, d) = copy(self.splitter), rows.X.shape
        if getattr(splitter, "random_state", 0) is None:
            splitter.random_state = seed  # or no rerun would find the same folds
        label = f"validation: {type(splitter).__name__}"
        blocks, stored = [np.arange(n)], n
        try:
            for pair in splitter.split(rows.X, rows.y):
                train, held = (blocks[0][np.asarray(side)] for side in pair)
                if not len(train) or not len(held) or np.isin(held, train).any():
                    raise ValueError("a fold is empty, or is scored on rows that it trains on")
                blocks, stored = [*blocks, train, held], stored + len(train) + len(held)
                require_room(f"{label}, with a copy a fold,", stored, d, rows.X.size * stored // n)
        except (ValueError, IndexError) as error:
            raise UserError(f"{label} cannot split these {n:,} rows: {error}") from error
        return Partition(blocks, Fold([0]), [Fold([i], [i + 1]) for i in range(1, len(blocks), 2)])
