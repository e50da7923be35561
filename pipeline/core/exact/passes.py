"""Runs several fits at once, so that one pass over the rows gives each its next gradient."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from pipeline.core.arrays import Array, Matrix
from pipeline.core.design import Block
from pipeline.core.exact.descent import Descent, Walk
from pipeline.core.threads import THREAD_WORK, parallel_map

_PIECE = (
    65_536  # numbers in a dense piece, which the CPU's cache keeps from one product to the next
)
_SHARES = 4

Piece = tuple[Matrix, Array, list[int]]
"""Some rows, their targets, and the fits that train on them."""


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
        heavy = sum(fits[i].work for i in answers) > 4 * THREAD_WORK
        asked = zip(answers, parallel_map(advance, list(answers), heavy), strict=True)
        points = {i: w for i, w in asked if w is not None}
        answers = {**_gradients(fits, pieces, points)} if points else {}


def _pieces(fits: Sequence[Descent]) -> list[Piece]:
    found: dict[Block, tuple[Array, list[int]]] = {}
    for i, fit in enumerate(fits):
        offset = 0
        for block in fit.problem.design.blocks:
            start, offset = offset, offset + block.rows.shape[0]
            found.setdefault(block, (fit.problem.y[start:offset], []))[1].append(i)
    pieces = []
    for block, (y, users) in found.items():
        if isinstance(block.rows, np.ndarray) and len(users) > 1:
            size = max(128, _PIECE // block.rows.shape[1])
            cuts = [slice(start, start + size) for start in range(0, len(y), size)]
            pieces += [(block.rows[cut], y[cut], users) for cut in cuts]
        else:
            pieces.append((block.rows, y, users))
    return pieces


def _gradients(
    fits: Sequence[Descent], pieces: list[Piece], points: dict[int, Array]
) -> dict[int, Array]:
    designs = {i: fits[i].problem.design for i in points}
    raw = {i: designs[i].to_raw(w) for i, w in points.items()}
    derivative = fits[0].problem.loss.derivative

    def share(pieces: list[Piece]) -> dict[int, Array]:
        sums: dict[int, Array] = {}
        for rows, y, users in pieces:
            if users := [i for i in users if i in raw]:
                pulled = derivative(np.array([raw[i] for i in users]) @ rows.T, y) @ rows
                for i, part in zip(users, pulled, strict=True):
                    sums[i] = sums[i] + part if i in sums else part
        return sums

    work = sum(design.work for design in designs.values())
    count = min(_SHARES, 1 + work // (2 * THREAD_WORK))
    shares = parallel_map(share, [pieces[i::count] for i in range(count)])
    return {
        i: design.from_raw(reduce(np.add, [s[i] for s in shares if i in s])) / design.n
        for i, design in designs.items()
    }
