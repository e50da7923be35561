"""The ways to divide the training rows for validation."""

import warnings
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from pipeline.core.arrays import Array, Matrix
from pipeline.core.linear.design import MANY_BLOCKS
from pipeline.core.signatures import signature_of
from pipeline.data.limits import require_room
from pipeline.data.splitting.ties import Ties, cuts, shuffled
from pipeline.data.wording import count, quoted
from pipeline.errors import UserError

_HOLDOUT_PARTS = 10  # held-out rows are scored in parts, which gives a standard error


@dataclass(frozen=True, eq=False)
class Rows:
    X: Matrix  # float64, C-ordered or CSR; in the user's units; NaN where a number is missing
    y: np.ndarray  # float64: numbers as they are, and labels counted from 0
    lines: Array | None = None  # each row's number in its file, for messages
    ties: Ties = field(default_factory=Ties)  # with a time, the rows are in its order
    folds: Ties | None = None  # the user's own, counted from 0; −1 is never scored
    weights: Array | None = None
    offset: Array | None = None  # the logarithm of each row's exposure

    def part(self, span: slice) -> Rows:
        lines, weights, offset = (
            None if a is None else a[span] for a in (self.lines, self.weights, self.offset)
        )
        ties, folds = self.ties.take(span), self.folds and self.folds.take(span)
        return Rows(self.X[span], self.y[span], lines, ties, folds, weights, offset)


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
    source: str = ""
    """Who chose the folds, unless the rows' ties did."""

    def rows(self, blocks: Sequence[int] | Array) -> Array:
        if len(blocks) > MANY_BLOCKS:
            return self._joined[0][self.among_all(blocks)]
        return np.concatenate([self.blocks[i] for i in blocks])

    def among_all(self, blocks: Sequence[int] | Array) -> Array:
        """Which rows are theirs, where all blocks are joined. It takes no loop over the blocks."""
        return np.bincount(blocks, minlength=len(self.blocks)).astype(bool)[self._joined[1]]

    @cached_property
    def _joined(self) -> tuple[Array, Array]:
        """Each row's position and block."""
        sizes = [len(block) for block in self.blocks]
        return np.concatenate(self.blocks), np.repeat(np.arange(len(sizes)), sizes)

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


def divide(splitter: Splitter, rows: Rows, classes: bool, seed: int) -> Partition:
    """The splitter's partition, in which every fit has every class to learn from.

    In time, the first rows may simply come before the first of a class, or before the first target
    that is not 0. Such folds are left out, whatever the loss, so that all losses share their folds.
    """
    found = splitter.partition(rows, classes, seed)
    forward = rows.ties.kind == "time" and not found.source
    if not found.folds or not (classes or forward):
        return found
    if not classes:
        able = [fold for fold in found.folds if rows.y[found.rows(fold.train)].any()]
        return replace(found, folds=able or found.folds)
    codes = _codes(rows.y)
    seen = np.array(
        [np.bincount(codes[block], minlength=codes.max() + 1) for block in found.blocks]
    )
    able = [fold for fold in found.folds if seen[list(fold.train)].any(axis=0).all()]
    if len(able) == len(found.folds) or (able and forward):
        return replace(found, folds=able)
    rarer, manner = np.bincount(codes).min(), found.source or rows.ties.manner
    raise UserError(
        f"One class is too rare to be both learnt and validated: split {manner}, a fold trains on "
        f"none of its {count(int(rarer), 'training row')}. Add rows of that class, or use "
        f"{'data.time=none or ' * (rows.ties.kind == 'time')}validation=none."
    )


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
        k, n = int(self.folds), len(rows.y)
        if rows.folds:
            return _each_in_turn(rows.folds.values, f"by {quoted(rows.folds.column)}")
        units = rows.ties.units(n)
        if rows.ties.kind == "time":
            _require(rows, units, units[-1] > 0 and n > k, f"folds={k}")
            blocks = np.split(np.arange(n), cuts(units, n - n // (k + 1) * np.arange(1, k + 1)))
            folds = [Fold(range(i), [i]) for i in range(1, len(blocks))]
            return Partition(blocks, Fold(range(len(blocks))), folds)
        order = shuffled(units, _codes(rows.y) if stratify else None, seed)
        _require(rows, units, len(order) >= k, f"folds={k}")
        fold = np.empty_like(order)
        fold[order] = np.arange(len(order)) % k
        if stratify and (codes := _codes(rows.y)).max() > 1:
            # Of several classes, one that would be in a single fold is always trained on.
            spread = np.bincount(np.unique(codes * k + fold[units]) // k)
            fold[units[spread[codes] == 1]] = -1
        return _each_in_turn(fold[units])


@dataclass(frozen=True)
class Holdout(Splitter):
    fraction: float

    def __post_init__(self) -> None:
        if not 0 < self.fraction < 1:
            raise UserError(f"validation.fraction={self.fraction} must lie between 0 and 1.")

    def partition(self, rows: Rows, stratify: bool, seed: int) -> Partition:
        _without_own_folds(rows)
        n, key = len(rows.y), f"fraction={self.fraction}"
        units = rows.ties.units(n)
        if rows.ties.kind == "time":
            held = round(n * self.fraction)
            _require(rows, units, units[-1] > 0 and 2 <= held <= n - 2, key)
            places = np.linspace(n - held, n, _HOLDOUT_PARTS, endpoint=False).round()
            blocks = np.split(np.arange(n), cuts(units, places))
        else:
            order = shuffled(units, _codes(rows.y) if stratify else None, seed)
            held = round(len(order) * self.fraction)
            _require(rows, units, 2 <= held <= len(order) - 2, key)
            picks = ((np.arange(held) + 0.5) * len(order) / held).astype(int)
            part = np.zeros_like(order)
            part[order[picks]] = 1 + np.arange(held) % _HOLDOUT_PARTS
            blocks = _blocks(part[units])
        return Partition(blocks, Fold(range(len(blocks))), [Fold([0], range(1, len(blocks)))])


def _codes(y: Array) -> Array:
    return np.searchsorted(np.unique(y), y)


def _blocks(labels: Array) -> list[Array]:
    """The rows of each label, by rising label."""
    order = np.argsort(labels.astype(np.min_scalar_type(-labels.max() - 1)), kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def _each_in_turn(fold: Array, source: str = "") -> Partition:
    blocks = _blocks(fold)
    if (k := len(blocks)) < 2:
        raise UserError(
            f"Split {source or 'by class'}, all training rows are in one fold. Add rows of other "
            "folds, lower data.test_fraction, or use validation=none."
        )
    folds = [Fold([*range(i), *range(i + 1, k)], [i]) for i in range(int(fold.min() < 0), k)]
    return Partition(blocks, Fold(range(k)), folds, source)


def _require(rows: Rows, units: Array, enough: bool, key: str) -> None:
    if not enough:
        ties, number = rows.ties, units.max() + 1
        what = f"{ties.noun}s of {quoted(ties.column)} in training" if ties.column else ""
        raise UserError(
            f"Too few {what or 'training rows'} ({number}) for validation.{key}. "
            f"Change that, lower data.test_fraction, add {ties.noun}s, or use validation=none."
        )


def _without_own_folds(rows: Rows) -> None:
    if rows.folds:
        raise UserError("data.fold names the folds, so it goes with validation=kfold. Drop one.")


def named_rows(side: Array, n: int, units: Array) -> Array:
    """The rows whose unit, of `n`, is named by a mask or by indices, each as often as it is."""
    times = np.bincount(np.arange(n)[side], minlength=n)
    return np.repeat(np.arange(len(units)), times[units])


@dataclass(frozen=True)
class ScikitLearn(Splitter):
    """Anything with `split(X, y)`. Its folds may overlap in any way, so each has its own rows."""

    splitter: Any

    @property
    def name(self) -> str:
        return type(self.splitter).__name__

    def partition(self, rows: Rows, stratify: bool, seed: int) -> Partition:
        _without_own_folds(rows)
        name, n = self.name, len(rows.y)
        units = rows.ties.units(n)
        try:
            blocks = self._blocks(rows, np.arange(n), seed)
            pairs = zip(blocks[1::2], blocks[2::2], strict=True)
            if any(np.isin(units[held], units[train]).any() for train, held in pairs):
                blocks = self._blocks(rows, units, seed)
        except (ValueError, IndexError) as error:
            hint = " Name their column in data.group, with no data.time." * (
                "'groups'" in str(error)
            )
            raise UserError(
                f"validation: {name} cannot split these {n:,} rows: {error}{hint}"
            ) from error
        folds = [Fold([i], [i + 1]) for i in range(1, len(blocks), 2)]
        return Partition(blocks, Fold([0]), folds, f"by {name}")

    def _blocks(self, rows: Rows, units: Array, seed: int) -> list[Array]:
        """All rows, and then each fold's two sides. The splitter sees one row of each unit."""
        (n, d), firsts = rows.X.shape, np.unique(units, return_index=True)[1]
        blocks, stored, label = [np.arange(n)], n, f"validation: {self.name}"
        for pair in self.folds_of(rows, slice(None) if len(firsts) == n else firsts, seed):
            train, held = (named_rows(side, len(firsts), units) for side in pair)
            if not len(train) or not len(held) or np.isin(held, train).any():
                raise ValueError("a fold is empty, or is scored on rows that it trains on")
            blocks, stored = [*blocks, train, held], stored + len(train) + len(held)
            require_room(f"{label}, with a copy a fold,", stored, d, rows.X.size * stored // n)
        if len(blocks) == 1:
            raise ValueError("it gives no fold")
        return blocks

    def folds_of(
        self, rows: Rows, shown: Array | slice, seed: int
    ) -> Iterator[tuple[Array, Array]]:
        splitter = copy(self.splitter)
        if getattr(splitter, "random_state", 0) is None:
            splitter.random_state = seed  # or no rerun would find the same folds
        takes = rows.ties.kind == "group" and "groups" in signature_of(splitter.split).parameters
        keys = {"groups": rows.ties.take(shown).values} if takes else {}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            return splitter.split(rows.X[shown], rows.y[shown], **keys)
