"""One pass over the rows gives several fits their next gradient, as folds share their rows."""

from collections.abc import Generator, Mapping, Sequence
from functools import cached_property, reduce

import numpy as np

from pipeline.core.arrays import Array, Matrix
from pipeline.core.linear.design import Block, runs, times
from pipeline.core.linear.problem import LinearProblem
from pipeline.core.linear.targets import Targets
from pipeline.core.threads import THREAD_WORK, in_shares, parallel_map

type Walk[T] = Generator[Array, Array, T]
"""Within a walk, `g = yield w` asks for the mean loss's gradient at w."""
Piece = tuple[Matrix, Matrix, Targets, list[int]]
"""Some rows, their transpose and targets, and the fits that train on them."""

_PIECE_BYTES = 2_000_000  # of dense rows, which the CPU's cache keeps between two products
_THREAD_SIZE = 10_000  # weights, from which on a fit's own step is worth a thread
_SINGLE_WORK = 50_000  # multiplications in a product, from which on float32 saves time
_SINGLE_RANGE = 1e10  # numbers beyond it, or its inverse, may leave float32's range in a product
_SINGLE_OFFSET = 100.0  # times a column's or the target's spread, which costs two of seven digits


class Passes:
    """With `single`, the products are formed in float32."""

    def __init__(self, problems: Sequence[LinearProblem], single: bool = False) -> None:
        self._problems, self._precision = problems, np.float32 if single else np.float64

    def run[T](self, walks: Sequence[Walk[T]]) -> list[T]:
        """Answer each problem's walk until all have ended, and return what they return."""
        results: dict[int, T] = {}
        answers: Mapping[int, Array | None] = dict.fromkeys(range(len(walks)))

        def advance(i: int) -> Array | None:
            try:
                return walks[i].send(answers[i])  # type: ignore[arg-type]
            except StopIteration as end:
                results[i] = end.value
                return None

        first = self._problems[0]
        heavy = first.size > _THREAD_SIZE or first.design.work > 4 * THREAD_WORK
        while answers:
            asked = zip(answers, parallel_map(advance, list(answers), heavy), strict=True)
            answers = self.gradients({i: w for i, w in asked if w is not None})
        return [results[i] for i in range(len(walks))]

    @cached_property
    def _pieces(self) -> list[Piece]:
        return _pieces(self._problems, self._precision)

    def gradients(self, points: Mapping[int, Array]) -> dict[int, Array]:
        """Of the mean loss, for some of the problems at a point each."""
        if not points:
            return {}
        designs, outputs = {i: self._problems[i].design for i in points}, self._problems[0].outputs
        raw = {i: designs[i].to_raw(w.reshape(outputs, -1)) for i, w in points.items()}
        raw = {i: np.ascontiguousarray(w, self._precision) for i, w in raw.items()}

        def share(pieces: list[Piece]) -> dict[int, Array]:
            sums: dict[int, Array] = {}
            for rows, columns, own, users in pieces:
                if users := [i for i in users if i in raw]:
                    P = times(np.concatenate([raw[i] for i in users]), rows)
                    slopes = own.derivative(P).astype(P.dtype, copy=False)
                    pulled = times(slopes, columns).reshape(len(users), outputs, -1)
                    for i, part in zip(users, pulled, strict=True):
                        sums[i] = sums[i] + part if i in sums else part.astype(float)
            return sums

        work = outputs * sum(design.work for design in designs.values())
        shares = in_shares(share, self._pieces, work / 2)

        def gradient(i: int) -> Array:
            total = reduce(np.add, [sums[i] for sums in shares if i in sums])
            return designs[i].from_raw(total).ravel() / designs[i].mass

        found = parallel_map(gradient, list(points), self._problems[0].size > _THREAD_SIZE)
        return dict(zip(points, found, strict=True))


def suit_single(problems: Sequence[LinearProblem]) -> bool:
    """Whether float32 saves time, and keeps enough of the rows' and the targets' digits."""
    spread = abs(problems[0].null_loss) ** 0.5

    def suits(problem: LinearProblem) -> bool:
        design = problem.design
        # Where exempt columns are collinear, no penalty keeps rounding from moving their weights.
        if design.work * problem.outputs < _SINGLE_WORK or len(problem.exempt):
            return False
        if design.transform is not None:
            factors = abs(design.transform[:-1].data)
        elif design.centred and design.intercept:
            factors = abs(design.written_out()).max(axis=0)
        else:
            return False
        sizes = np.r_[factors[factors > 0], design.unit, spread, design.mass / design.n]
        offset = np.r_[abs(design.constants), abs(problem.null) / spread].max()
        return offset < _SINGLE_OFFSET and (abs(np.log(sizes)) < np.log(_SINGLE_RANGE)).all()

    return all(map(suits, problems))


def _pieces(problems: Sequence[LinearProblem], precision: type) -> list[Piece]:
    found: dict[Block, tuple[Targets, list[int]]] = {}
    for i, problem in enumerate(problems):
        end = 0
        for block in problem.design.blocks:
            start, end = end, end + block.rows.shape[0]
            if block not in found:
                found[block] = problem.targets[start:end], []
            found[block][1].append(i)
    alike: dict[tuple[int, ...], list[Block]] = {}
    for block, (_, users) in found.items():
        alike.setdefault(tuple(users), []).append(block)

    if precision is np.float32:
        parallel_map(lambda block: block.single, [b for b in found if "single" not in vars(b)])
    pieces = []
    for fits, blocks in alike.items():
        own = Targets.joined([found[block][0] for block in blocks], precision)
        for rows in runs([block.single for block in blocks] if precision is np.float32 else blocks):
            (n, width), dense = rows.shape, isinstance(rows, np.ndarray)
            width = max(width, len(fits) * own.outputs // 2)  # its predictions count too
            size = max(128, _PIECE_BYTES // width // rows.dtype.itemsize) if dense else n
            for start in range(0, n, size):
                cut = slice(start, min(start + size, n))
                part = rows[cut] if dense else rows
                pieces.append((part, part.T, own[cut], list(fits)))
            own = own[n:]
    return pieces
