"""What losses, penalties and solvers have in common."""

from typing import ClassVar


class Part:
    """Inherits nothing that describes a formula which it has replaced.

    A subclass of `Squared` with a `value` of its own is not quadratic, and a subclass of
    `GradientDescent` with a `step` of its own must not be advanced by GD's kernels. So a class that
    overrides a key of `claims` gets the safe default of each name under it that it does not state.
    """

    claims: ClassVar[dict[str, tuple[str, ...]]]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        kind = next(base for base in cls.__mro__ if Part in base.__bases__)
        for formula, name in ((key, name) for key, names in cls.claims.items() for name in names):
            # The first class to give either of the two decides, so a mixin's formula counts too.
            first = next(base for base in cls.__mro__ if {name, formula} & vars(base).keys())
            if name not in vars(first):
                setattr(cls, name, vars(kind)[name])
