"""What a stage asks for, and why it asks for no more."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from pipeline.results.schema import Variant
from pipeline.sweep.spec import Trial


class Stop(StrEnum):
    """`concluding/verdict.py` has the words for each."""

    OFF = "off"
    FIXED = "fixed"
    ROUNDS = "rounds"
    WORK = "work"
    NO_DESCENT = "no_descent"
    SADDLE = "saddle"
    UNVALIDATED = "unvalidated"
    NO_PENALTY = "no_penalty"
    NO_SIGNAL = "no_signal"
    LAMBDA_FOUND = "lambda_found"
    ETA_FOUND = "eta_found"
    RANGES_FOUND = "ranges_found"
    BUDGET = "budget"
    NOISE = "noise"


class Proposal(NamedTuple):
    trials: Sequence[Trial] = ()
    """Some may have run already."""
    stop: Stop | None = None
    """Why the stage ends, if nothing is new. None where the stage does not apply."""
    variants: Sequence[Variant] = ()
    """Further values of ranges, each of which opens windows."""
