"""Runs several fits at once, so that one pass over the rows gives each its next gradient."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from pipeline.core.arrays import Array, Matrix
from pipeline.core.design import Block, runs
from pipeline.core.exact.descent import Descent, Walk
from pipeline.core.targets import Targets
from pipeline.core.threads import THREAD_WORK, parallel_map

_PIECE = (
    65_536  # numbers in a dense piece, which the CPU's cache keeps from one product to the next
)
_SHARES = 4
_PACKING_PAYS = 8  # fits; for fewer, a product each is faster than one for all

Piece = tuple[Matrix, Matrix, Targets, list[int]]
"""Some rows, their transpose and targets, and the fits that train on them."""


def together(fits: Sequence[Descent], walks: Sequence[Walk]) -> None:
    """Answer each walk with the mean loss's gradient at the point that it yields, until all end."""
    pieces = _pieces(fits)
    answers: dict[int, Array | None] = dict.fromkeys(range(len(fits)))

    def advance(i: int) -> Array | None:
        try:
            return walks[i].send(answers[i])  # type: ignore[arg-type]
        except StopIteration:
            return None

    while answers:
        heavy = (
            sum(fits[i].problem.design.work * fits[i].problem.outputs for i in answers)
            > 4 * THREAD_WORK
        )
        # The first goes first, since the others may take its Hessian.
        first, *rest = answers
        asked = zip(answers, [advance(first), *parallel_map(advance, rest, heavy)], strict=True)
        points = {i: w for i, w in asked if w is not None}
        answers = {**_gradients(fits, pieces, points)} if points else {}


def _pieces(fits: Sequence[Descent]) -> list[Piece]:
    found: dict[Block, tuple[Targets, list[int]]] = {}
    for i, fit in enumerate(fits):
        offset = 0
        for block in fit.problem.design.blocks:
            start, offset = offset, offset + block.rows.shape[0]
            found.setdefault(block, (fit.problem.targets[start:offset], []))[1].append(i)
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


def _gradients(
    fits: Sequence[Descent], pieces: list[Piece], points: dict[int, Array]
) -> dict[int, Array]:
    designs = {i: fits[i].problem.design for i in points}
    outputs = fits[0].problem.outputs
    raw = {i: designs[i].to_raw(w.reshape(outputs, -1)) for i, w in points.items()}

    def share(pieces: list[Piece]) -> dict[int, Array]:
        sums: dict[int, Array] = {}
        for rows, columns, own, users in pieces:
            if users := [i for i in users if i in raw]:
                W = np.concatenate([raw[i] for i in users])
                if not isinstance(rows, np.ndarray):
                    pulled = (columns @ own.derivative((rows @ W.T).T).T).T
                elif 1 < len(W) < _PACKING_PAYS and outputs == 1:
                    pulled = (own.derivative(W[:, None] @ columns) @ rows)[:, 0]
                else:
                    pulled = own.derivative(W @ columns) @ rows
                for i, part in zip(users, pulled.reshape(len(users), outputs, -1), strict=True):
                    sums[i] = sums[i] + part if i in sums else part
        return sums

    work = outputs * sum(design.work for design in designs.values())
    count = min(_SHARES, 1 + work // (2 * THREAD_WORK))
    shares = parallel_map(share, [pieces[i::count] for i in range(count)])
    return {
        i: design.from_raw(reduce(np.add, [s[i] for s in shares if i in s])).ravel() / design.mass
        for i, design in designs.items()
    }
