"""How one weight moves in one step. The same methods serve NumPy and the compiled loops."""

from collections.abc import Callable
from typing import Any

from pipeline.core.arrays import Array

Memory = tuple[Array, ...]
Function = Callable[..., Any]


class Rule:
    """The methods work element by element. As they stand, they take a plain gradient step."""

    remembers: int = 0
    """How many numbers `memory` holds for each weight: up to two. They start at 0."""
    recalls: bool = False
    """Whether a row's derivative counts only by how it differs from one that was kept."""
    renews: bool = False
    """Whether the new derivative then replaces the kept one."""

    @property
    def plain(self) -> bool:
        return type(self).update is Rule.update and type(self).estimate is Rule.estimate

    def clock(self, t: float) -> tuple[float, ...]:
        """What `update` needs of the number of the step, from 1."""
        return (t,)

    def estimate(self, g: Array, memory: Memory, share: float) -> tuple[Array, Memory]:
        """The loss's gradient, from `g`, which is that of this `share` of the rows."""
        return g, memory

    def update(
        self, w: Array, g: Array, eta: Array, memory: Memory, clock: tuple[float, ...]
    ) -> tuple[Array, Array, Memory]:
        """The next w, how far a steady gradient of 1 would move it, and the next memory.

        The second is the step of the proximal map, so that the rule rests just at the optimum.
        """
        return w - eta * g, eta, memory


def composed(estimate: Function, update: Function, pull: Function, prox: Function) -> Function:
    """A whole step, from two methods of a rule's class and two of a penalty's."""

    def step(
        parts: Any, w: Array, g: Array, eta: Array, lam: Array, memory: Memory, when: Any
    ) -> tuple[Array, Memory]:
        (rule, penalty), (clock, share) = parts, when
        g, kept = estimate(rule, g, memory, share)
        w, rate, new = update(rule, w, g + lam * pull(penalty, w), eta, kept, clock)
        return prox(penalty, w, rate * lam), new

    return step
