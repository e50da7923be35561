"""What losses, penalties and solvers have in common."""

from typing import ClassVar


class Part:
    """Inherits nothing that describes a formula which it has replaced.

    A subclass of `Squared` with a `value` of its own is not quadratic, and a subclass of
    `GradientDescent` with a `step` of its own must not be advanced by GD's kernels. So a class that
    overrides `defined_by` gets the safe default of each of `claims` that it does not state itself.
    """

    defined_by: ClassVar[str]
    claims: ClassVar[tuple[str, ...]]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        kind = next(base for base in cls.__mro__ if Part in base.__bases__)
        for name in cls.claims:
            # The first class to give either of the two decides, so a mixin's formula counts too.
            first = next(base for base in cls.__mro__ if {name, cls.defined_by} & vars(base).keys())
            if name not in vars(first):
                setattr(cls, name, vars(kind)[name])
