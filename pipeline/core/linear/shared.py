"""One pass over the rows for several fits that train on the same blocks, as folds do."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from pipeline.core.arrays import Array, Matrix
from pipeline.core.linear.design import Block, runs
from pipeline.core.linear.mean_loss import RowLoss
from pipeline.core.linear.problem import LinearProblem
from pipeline.core.linear.targets import Targets
from pipeline.core.threads import THREAD_WORK, parallel_map

_PIECE = 65_536  # numbers in a dense piece, which the CPU's cache keeps between two products
_SHARES = 4
_PACKING_PAYS = 8  # trials; for fewer, a product each is faster than one for all

Piece = tuple[Matrix, Matrix, Targets, list[int]]
"""Some rows, their transpose and targets, and the fits that train on them."""


class SharedRows:
    def __init__(self, problems: Sequence[LinearProblem], compiled: bool = False) -> None:
        self._problems, self._pieces = problems, _pieces(problems)
        self._rows: RowLoss = replace(problems[0].by_rows, compiled=compiled)

    def pull(
        self, points: Mapping[int, Array], values: bool = False
    ) -> dict[int, tuple[Array, Array]]:
        """For each fit's weights (k, size): the mean loss if `values`, and its gradient."""
        designs, outputs = {i: self._problems[i].design for i in points}, self._problems[0].outputs
        raw = {i: designs[i].to_raw(W.reshape(-1, designs[i].p)) for i, W in points.items()}

        def share(pieces: list[Piece]) -> dict[int, tuple[Array, Array]]:
            sums: dict[int, tuple[Array, Array]] = {}
            for rows, columns, own, users in pieces:
                if not (users := [i for i in users if i in raw]):
                    continue
                W = np.concatenate([raw[i] for i in users])
                apart = 1 < len(W) < _PACKING_PAYS and outputs == 1
                P = _product(W, columns, rows, apart)
                lost = own.weighed(own.value(P)).sum(axis=1) if values else np.zeros(len(W))
                pulled = _product(self._rows.derivative(P, own), rows, columns, apart)
                at = 0
                for i in users:
                    end, (total, before) = at + len(points[i]), sums.get(i, (0.0, 0.0))
                    sums[i] = total + lost[at:end], before + pulled[at * outputs : end * outputs]
                    at = end
            return sums

        work = sum(design.work * len(raw[i]) for i, design in designs.items())
        count = min(_SHARES, 1 + work // (2 * THREAD_WORK))
        shares, found = parallel_map(share, [self._pieces[i::count] for i in range(count)]), {}
        for i, design in designs.items():
            total, pulled = (reduce(np.add, [s[i][j] for s in shares if i in s]) for j in (0, 1))
            gradient = design.from_raw(pulled).reshape(points[i].shape)
            found[i] = total / design.mass, gradient / design.mass
        return found


def _product(A: Array, M: Matrix, transposed: Matrix, apart: bool) -> Array:
    """A M, or if `apart` a product for each row of A."""
    if not isinstance(M, np.ndarray):
        return (transposed @ A.T).T
    return (A[:, None] @ M)[:, 0] if apart else A @ M


def _pieces(problems: Sequence[LinearProblem]) -> list[Piece]:
    found: dict[Block, tuple[Targets, list[int]]] = {}
    for i, problem in enumerate(problems):
        offset = 0
        for block in problem.design.blocks:
            start, offset = offset, offset + block.rows.shape[0]
            found.setdefault(block, (problem.targets[start:offset], []))[1].append(i)
    alike: dict[tuple[int, ...], list[Block]] = {}
    for block, (_, users) in found.items():
        alike.setdefault(tuple(users), []).append(block)
    pieces = []
    for shared, blocks in alike.items():
        y = Targets.joined([found[block][0] for block in blocks])
        for rows in runs(blocks):
            n, width = rows.shape
            size = max(128, _PIECE // width) if isinstance(rows, np.ndarray) else n
            for start in range(0, n, size):
                cut = slice(start, min(start + size, n))
                part = rows if size >= n else rows[cut]
                pieces.append((part, part.T, y[cut], list(shared)))
            y = y[n:]
    return pieces
