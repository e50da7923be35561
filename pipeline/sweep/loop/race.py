"""The race by score: when a running trial can no longer beat the leader of earlier rounds.

Scores are given by epoch, and lower is better.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from statistics import median
from typing import Self

_GRACE, _GRACE_SHARE = 3, 0.1  # the epochs that any trial gets: so many, and this share of all
_AROUND = 5  # epochs on each side of the best, whose jitter is the noise
_BEND = 1.65  # the median size of a second difference of noise, in standard deviations


@dataclass(frozen=True)
class Pace:
    """The leader's best score up to each epoch, and the noise in it."""

    best: Sequence[float]
    noise: float

    @classmethod
    def of(cls, scores: Sequence[float], noise: float) -> Self:
        return cls(list(accumulate(scores, min)), noise)

    def is_lost(self, best: Sequence[float]) -> bool:
        """Whether to stop a trial whose best scores so far are these.

        A slow starter stays in: one that takes up to twice the leader's epochs for the same
        score, one that is gathering speed, and one whose own trend would carry it past the leader.
        """
        now, half, end = len(best), len(best) // 2, len(self.best)
        if not max(_GRACE, _GRACE_SHARE * end) <= now < end:
            return False
        if best[-1] <= self.best[half - 1] + self.noise * (1 - now / end):
            return False
        if best[-2] - best[-1] > best[-3] - best[-2] > 0 and now <= end / 2:
            return False
        # Learning slows down, so each doubling of the epochs is taken to gain what the last did.
        to_come = (best[half - 1] - best[-1]) * math.log(end / now) / math.log(now / half)
        return best[-1] - to_come > self.best[-1] + self.noise * (1 - now / end)


def jitter(scores: Sequence[float]) -> float:
    """The standard deviation of a curve around its trend, near its best epoch."""
    at = scores.index(min(scores))
    near = scores[max(at - _AROUND, 0) : at + _AROUND + 1]
    bends = [abs(a - 2 * b + c) for a, b, c in zip(near, near[1:], near[2:], strict=False)]
    return median(bends) / _BEND if bends else 0.0
