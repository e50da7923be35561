"""Turns what people type, or pass from Python, into overrides that Hydra reads as they meant."""

import re
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString

from pipeline.config import CONF
from pipeline.data.spec import TEXT_FIELDS, DataSpec
from pipeline.errors import UserError

_PATHS = ("data.path", "data.test_path", "output_dir")
_ADDRESSES = ("tracking.uri", "executor.address")  # the only text in which ${…} is expanded
LIST_KEYS = tuple(f"data.{f.name}" for f in fields(DataSpec) if isinstance(f.default, tuple))
_EXPAND = "data.expand"  # a list of our own words, which need no quotes
_ONE_TEXT = ("name", "description", "tracking.experiment", "tracking.uri", "output_dir")
_COLUMNS = tuple(f"data.{key}" for key in TEXT_FIELDS)
TEXT_KEYS = (
    "function",
    "gradient",
    "train",
    *_COLUMNS,
    "data.sheet",
    *_ONE_TEXT,
    *_PATHS,
    *_ADDRESSES,
)
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""", re.DOTALL)
_TOKEN = re.compile(rf"(?<![^\[,]) *(?:{_QUOTED.pattern})|.", re.DOTALL)


def protect(override: str) -> str:
    """Quote the value of a key that holds a name or a path, so that Hydra takes it as text."""
    key, assigns, value = override.partition("=")
    bare = key.lstrip("+")
    if key.startswith("~") or override == "experiment=null":
        return _deletion(override.removesuffix("=null").removeprefix("~"))
    if not assigns:
        raise UserError(f"{override!r} is not an override. Write KEY=VALUE, as in eta=0.1.")
    if bare in LIST_KEYS and bare != _EXPAND:
        return f"{key}={','.join(_list(item) for item in _split(value))}"
    if bare.startswith("tags.") and value != "null":
        return f"{key}={_text(value)}"
    if bare not in TEXT_KEYS or (value == "null" and bare != "data.target"):
        return override
    if bare in _PATHS and _exists(value):
        return f"{key}={quote(_literal(value))}"
    # A comma sweeps, but not one inside a name such as "Price, USD".
    whole = bare in _ONE_TEXT or (", " in value and not _QUOTED.match(value))
    items = [value] if whole else _split(value)
    return f"{key}={','.join(_text(item, interpolate=bare in _ADDRESSES) for item in items)}"


def _deletion(key: str) -> str:
    """Deleting a group chooses its option `none`. A sweep needs every other key of ours."""
    if key.startswith(("hydra.", "hydra/callbacks")) or key == "experiment":
        return f"~{key}"
    optional = sorted(path.parent.name for path in CONF.glob("*/none.yaml"))
    if key not in optional:
        raise UserError(
            f"{key} cannot be deleted. Give it a value, or leave it out for its default. "
            f"These can, with no value: ~{', ~'.join([*optional, 'experiment'])}."
        )
    return f"{key}=none"


def from_python(key: str, value: object) -> str:
    """A list sweeps, unless the key itself holds a list. A string is taken as if it were typed."""
    key = "lambda" if key == "lam" else key.replace("__", ".")
    many = isinstance(value, Iterable) and not isinstance(value, str)
    items = list(value) if many else [value]  # type: ignore[call-overload]
    if key in (*LIST_KEYS, "cases", "figures") and (many or key != _EXPAND):
        return f"{key}=[{','.join(quote(str(item)) for item in items)}]"
    if not items:
        raise UserError(f"{key} has no values.")
    return f"{key}={','.join(_spelt(key, item) for item in items)}"


def _spelt(key: str, item: object) -> str:
    if item is None:
        return "null"
    if key in TEXT_KEYS or key.startswith("tags."):
        return _quoted_if_need_be(str(item))
    is_text = isinstance(item, str | Path) and not re.fullmatch(r"[\w.,:*/+-]+", str(item))
    return _text(quote(str(item))) if is_text and key.startswith(("args.", "start")) else str(item)


def _quoted_if_need_be(text: str) -> str:
    return text if re.fullmatch(r"[\w./:-]+", text) and text != "null" else quote(text)


def quote(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _exists(path: str) -> bool:
    try:
        return Path(path).expanduser().exists()
    except OSError, RuntimeError:
        return False


def _literal(text: str) -> str:
    """Escape `${`, which OmegaConf would take for an interpolation even inside quotes."""
    return re.sub(r"(\\*)\$\{", lambda match: 2 * match[1] + r"\${", text)


def unquoted(item: str) -> str:
    if _QUOTED.fullmatch(item):
        return str(OverridesParser.create().parse_override(f"key={item}").value())
    return item


def _text(item: str, interpolate: bool = False) -> str:
    return quote(unquoted(item) if interpolate else _literal(unquoted(item)))


def _list(text: str) -> str:
    inner = text[1:-1] if text.startswith("[") and text.endswith("]") else text
    return f"[{','.join(_text(item) for item in _split(inner) if item)}]"


def _split(text: str) -> list[str]:
    """Split at commas outside brackets and quotes. An apostrophe within a word is no quote."""
    items, depth = [""], 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] in ("[", "(", "{")) - (token[0] in ("]", ")", "}") and depth > 0)
        if token[0] == "," and not depth:
            items.append("")
        else:
            items[-1] += token[0]
    return [item.strip() for item in items]
