"""Runs several fits at once, so that one pass over the rows gives each its next gradient."""

from collections.abc import Sequence

from pipeline.core.arrays import Array
from pipeline.core.exact.descent import Descent, Walk
from pipeline.core.linear.shared import SharedRows
from pipeline.core.threads import THREAD_WORK, parallel_map


def together(fits: Sequence[Descent], walks: Sequence[Walk]) -> None:
    """Answer each walk with the mean loss's gradient at the point that it yields, until all end."""
    rows = SharedRows([fit.problem for fit in fits])
    answers: dict[int, Array | None] = dict.fromkeys(range(len(fits)))

    def advance(i: int) -> Array | None:
        try:
            return walks[i].send(answers[i])  # type: ignore[arg-type]
        except StopIteration:
            return None

    while answers:
        work = sum(fits[i].problem.design.work * fits[i].problem.outputs for i in answers)
        heavy = work > 4 * THREAD_WORK
        # The first goes first, since the others may take its Hessian.
        first, *rest = answers
        asked = zip(answers, [advance(first), *parallel_map(advance, rest, heavy)], strict=True)
        points = {i: w[None] for i, w in asked if w is not None}
        answers = (
            {i: gradient[0] for i, (_, gradient) in rows.pull(points).items()} if points else {}
        )
