"""What the `data.*` keys say."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, Protocol

from pipeline.errors import UserError, nearest

DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}
TEXT_FIELDS = ("target", "positive", "weight", "exposure", "time", "group", "fold")
SCALES = ("standard", "minmax", "none")
EXPANSIONS = ("log", "calendar", "splines", "pairs", "unscaled")  # in the order that `auto` tries
AUTO = ("auto",)
_CHOICES = {"decimal": ["point", "comma"], "date_order": ["dmy", "mdy", "ymd"]}


@dataclass(frozen=True, eq=False, repr=False)
class Supplied:
    """What a source hands over: a DataFrame or a dense or sparse matrix, and its target."""

    table: Any
    y: Any = None  # the target's values, unless they are a column of the table
    names: tuple[str, ...] | None = None  # of a matrix's columns
    target: str | None = None
    truth: dict[str, float] | None = None
    weight: Any = None  # the values of `data.weight`, unless they are a column
    group: Any = None


class Source(Protocol):
    """A table that is not read from a file: a built-in, or one given from Python."""

    def load(self) -> Supplied: ...


@dataclass(frozen=True)
class ReaderKeys:
    """How to read a file. `None` leaves a choice to the file's content."""

    missing: tuple[str, ...] = ()
    header: bool | int | None = None
    delimiter: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None

    def __post_init__(self) -> None:
        marks = self.missing if isinstance(self.missing, list | tuple | set) else [self.missing]
        object.__setattr__(self, "missing", tuple(map(str, marks)))
        for key, options in (_CHOICES | {"delimiter": [*DELIMITERS]}).items():
            value = getattr(self, key)
            if value not in (None, *options) and not (key == "delimiter" and len(str(value)) == 1):
                raise UserError(f"data.{key}={value} is unknown. Choose from {', '.join(options)}.")
        if not isinstance(self.header, int | None) or (self.header or 0) < 0:
            raise UserError(
                f"data.header={self.header} is not understood. "
                "Give true, false or the number of the row that holds the names."
            )
        try:
            "".encode(str(self.encoding or "utf-8"))
        except LookupError:
            raise UserError(
                f"data.encoding={self.encoding} is unknown. Give a name such as utf-8 or cp1252."
            ) from None


_READER_KEYS = [field.name for field in fields(ReaderKeys)]


@dataclass(frozen=True)
class Reading(ReaderKeys):
    # The training file's decimal mark: it settles `1,234` in a file with no evidence of its own.
    usual_decimal: str | None = None


@dataclass(frozen=True)
class DataSpec(ReaderKeys):
    """Which table to use, and how to read, split and scale it. `path` outranks `source`."""

    name: str = "data"
    source: Source | None = None
    path: str | None = None
    target: str | None = None
    drop: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    numbers: tuple[str, ...] = ()
    positive: str | None = None
    weight: str | None = None
    exposure: str | None = None
    time: str = "auto"
    group: str | None = None
    fold: str | None = None
    copies: str = "auto"
    stratify: bool = True
    test_fraction: float | Literal["auto"] = "auto"
    test_path: str | None = None
    seed: int = 0
    scale: str = "standard"
    intercept: bool = True
    expand: tuple[str, ...] = ()
    """Some of `EXPANSIONS`, or `AUTO`."""
    exempt: tuple[str, ...] = ()
    refit: bool | None = None
    """The sweep's own key; None for `auto`."""
    labels: bool = False
    """Whether the loss takes a target of numbers as labels."""

    def __post_init__(self) -> None:
        share = 0 if self.test_fraction == "auto" else self.test_fraction
        if not isinstance(share, int | float) or not 0 <= share < 1:
            raise UserError(
                f"data.test_fraction={self.test_fraction} is no share of the rows. "
                "Give a number from 0 up to, but not including, 1."
            )
        if not hasattr(self.seed, "__index__") or self.seed < 0:
            raise UserError(f"data.seed={self.seed} is no seed. Give a whole number from 0.")
        if self.expand != AUTO:
            object.__setattr__(self, "expand", _expansions(self.expand))
        super().__post_init__()

    def reading(self) -> Reading:
        return Reading(**{key: getattr(self, key) for key in _READER_KEYS})


def _expansions(given: str | tuple[str, ...]) -> tuple[str, ...]:
    given = (given,) if isinstance(given, str) else given
    for word in () if given == ("none",) else given:
        if word not in EXPANSIONS:
            raise UserError(
                f"data.expand={spelt(given)} is not understood. Give none, auto, or some of "
                f"{', '.join(EXPANSIONS)}: [log,splines] uses both, and log,splines compares them."
            )
    return tuple(word for word in EXPANSIONS if word in given)


def spelt(expand: Sequence[str]) -> str:
    """As it is typed after `data.expand=`."""
    return f"[{','.join(expand)}]" if len(expand) > 1 else "".join(expand) or "none"


def typed_keys(typed: Mapping[str, str]) -> dict[str, Any]:
    """`Reading`'s fields, from the text of `data.KEY=VALUE` words."""
    keys: dict[str, Any] = dict(typed)
    for key, text in typed.items():
        if key not in _READER_KEYS:
            hint = nearest(key, _READER_KEYS)
            raise UserError(f"data.{key} does not say how to read a file. {hint}")
        if key == "missing":
            keys[key] = tuple(mark.strip(" '\"") for mark in text.strip("[]").split(","))
        if key == "header":
            switches = {"true": True, "false": False}
            keys[key] = int(text) if text.isdecimal() else switches.get(text, text)
    return keys
