"""What one cell says: a missing value, a number or a label."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

MISSING = frozenset(
    {"", "?", "na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "<na>", "\\n"}
    | {"#n/a", "#na", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
# What pandas' readers make a gap unless they are told otherwise, even in a column of labels.
GAPS_TO_PANDAS = frozenset(
    {"None", "NA", "N/A", "n/a", "NULL", "null", "NaN", "nan", "-NaN", "-nan", "<NA>"}
    | {"#N/A", "#NA", "#N/A N/A", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"}
)
# A dash or `none` may be a label, but among numbers or dates it can only mark a gap.
NO_VALUE = MISSING | {"-", "--", "---", "–", "—", ".", "..", "...", "none", "missing"}

INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff"))
# Typographic signs, and the full-width forms of ASCII.
_SIGNS = str.maketrans("−–’", "--'") | {code + 0xFEE0: code for code in range(0x21, 0x7F)}
# Full-width letters and half-width kana. NFKC as a whole would also merge `m²` with `m2`.
USUAL_WIDTH = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFF01, 0xFFEF)}
_CURRENCY = r"(?:(?:US|R|A|C)?[$€£¥₹₩₽]|USD|EUR|GBP|CHF)"
_DRESSED = re.compile(
    rf"'?(?P<open>\()?(?P<sign>[+-])? ?{_CURRENCY}? ?(?P<inner>[+(-])?"
    r"(?P<digits>[\d.,](?:[\d.,' ]*[\d.,])?)(?P<exponent>[eE][+-]?\d{1,4})?"
    rf" ?(?:(?P<percent>%)|{_CURRENCY})?(?P<close>[)-])?"
)
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_CERTAIN = re.compile(r"-?\d+\.(\d\d?|\d{4,})")  # the common case: a point that cannot group
_INFINITE = re.compile(r"([+-]?)(inf|infinity|∞)", re.IGNORECASE)
# The middle groups may have two digits, as in India: 12,34,567.
_DIGITS = {
    point: re.compile(
        rf"(\d+|[1-9]\d{{0,2}}([{group}' ])(\d{{3}}\2|\d\d\2)*\d{{3}})([{point}]\d*)?|[{point}]\d+"
    )
    for point, group in (".,", ",.")
}


def cell_text(cell: Any) -> str:
    """A cell as text, without padding and invisible characters."""
    if isinstance(cell, float):
        return repr(float(cell)).removesuffix(".0")
    text = str(cell)
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(INVISIBLE)
    return " ".join(text.replace("\x1a", "").split())  # DOS ends a file with \x1a


def label_key(cell: Any) -> str:
    """Equal for the spellings of one label, which differ in case, spacing or letter width."""
    text = cell_text(cell)
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(USUAL_WIDTH))
    return text.casefold()


def match_key(cell: Any) -> str:
    """A cell without its case, and a number by its value: `07` and `7.0` both give `7`."""
    text = cell_text(cell)
    return cell_text(float(text)) if _PLAIN.fullmatch(text) else text.casefold()


def are_padded_codes(cells: Iterable[Any]) -> bool:
    """Whether all cells are digits and some have a leading zero, which no quantity needs."""
    texts = [text for text in map(cell_text, cells) if text.casefold() not in NO_VALUE]
    return all(map(str.isdecimal, texts)) and any(text[0] == "0" != text for text in texts)


def readings(cell: Any) -> tuple[float | None, float | None]:
    """A cell's value with a decimal point and with a decimal comma; `None` where it has none."""
    if isinstance(cell, int | float | Decimal) and not isinstance(cell, bool):
        return float(cell), float(cell)
    text = cell_text(cell)
    if _CERTAIN.fullmatch(text):
        return float(text), None
    text = text.translate(_SIGNS)
    if infinite := _INFINITE.fullmatch(text):
        return float(f"{infinite[1]}inf"), float(f"{infinite[1]}inf")
    parts = _DRESSED.fullmatch(text)
    if parts is None or ("(" in text) != (")" in text):
        return None, None
    sign = "-" if parts["close"] or "-" in (parts["sign"], parts["inner"]) else ""
    exponent = int((parts["exponent"] or "e0")[1:]) - (2 if parts["percent"] else 0)

    def value(point: str) -> float | None:
        if not _DIGITS[point].fullmatch(parts["digits"]):
            return None
        digits = re.sub(rf"[^\d{point}]", "", parts["digits"]).replace(",", ".")
        return float(f"{sign}{digits}e{exponent}")

    return value("."), value(",")


def is_number(cell: Any) -> bool:
    return readings(cell) != (None, None)


def decimal_marks(values: Iterable[tuple[float | None, float | None]]) -> set[str]:
    """The decimal marks that some cell proves, by having no reading with the other."""
    return {"point" if c is None else "comma" for p, c in values if (p is None) != (c is None)}
