"""A tracking URI, with its credentials kept apart from what may be shown and stored."""

import os
import re
import textwrap
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlsplit

from pipeline.errors import UserError
from pipeline.tracking.worker import SchemaError

DATABASE = "mlflow.db"
HIDDEN = "***"
_SQL = ("postgresql", "mysql", "sqlite", "mssql")
# Any other field of a query may be a credential, whatever its name.
_PUBLIC_FIELDS = ("host", "port", "user", "dbname", "sslmode", "driver", "charset", "timeout")
_PASSWORD = re.compile(
    r"""(://[^/:\s]*:).*(?=@)        # of a URL, up to the last @
    | (://)[^/@\s]+(?=@)             # a token may stand in the place of the user's name
    | \b((?:password|pwd)=)[^&;'"]*  # a field of a query or of a driver's connection string
    """,
    re.IGNORECASE | re.VERBOSE,
)
_UNCLEAR = (
    "The tracking URI is unclear, and is not shown because it may hold a password. Write it as "
    "SCHEME://USER:PASSWORD@HOST/PATH, with %40 for any other @, and %2F for a / before the host."
)


@dataclass(frozen=True)
class Address:
    shown: str
    """The URI with `***` for its credentials, which may be printed and stored."""
    place: str
    """The URI without any login, by which two addresses are seen to name one store."""
    uri: str = field(repr=False)
    """The whole URI. It and the fields below are for MLflow's client alone."""
    user: str = field(default="", repr=False)
    password: str = field(default="", repr=False)
    query: str = field(default="", repr=False)

    def __str__(self) -> str:
        return self.shown

    @property
    def is_http(self) -> bool:
        return self.place.lower().startswith(("http://", "https://"))

    @property
    def is_sql(self) -> bool:
        return self.place.partition("://")[0].partition("+")[0] in _SQL

    @property
    def secrets(self) -> set[str]:
        values = [value or key for key, value in parse_qsl(self.query, keep_blank_values=True)]
        return {"" if self.is_sql else self.user, self.password, self.query, *values} - {""}

    @property
    def lacks_credentials(self) -> bool:
        """True of an address that was read back from a file."""
        return HIDDEN in self.shown and not self.secrets

    @property
    def file(self) -> Path | None:
        """The database, if this is SQLite's address of one."""
        scheme, _, path = self.place.partition("?")[0].partition(":///")
        if scheme.partition("+")[0] != "sqlite" or path in ("", ":memory:"):
            return None
        return Path(unquote(path.removeprefix("file:"))).resolve()


def find(uri: Address | str | None, output_dir: Path) -> Address | None:
    """The store that `uri` or else the environment names. None for the output folder's own."""
    address = uri if isinstance(uri, Address) else parse(str(uri)) if uri else None
    # A stored address has lost its credentials, which the environment may still hold.
    lost = address is None or address.lacks_credentials
    named = os.environ.get("MLFLOW_TRACKING_URI")
    if lost and named and (address is None or parse(named).place == address.place):
        address = parse(named)
    if address is None or address.file is None:
        return address
    if address.file == (output_dir / DATABASE).resolve():
        return None
    # An absolute path means the same file when the sweep is resumed from another folder.
    before, _, rest = address.uri.partition(":///")
    _, mark, query = rest.partition("?")
    return parse(f"{before}:///{quote(address.file.as_posix(), safe='/: ')}{mark}{query}")


def parse(uri: str) -> Address:
    scheme, slashes, rest = uri.strip().partition("://")
    if not slashes:  # a folder, or a name such as "databricks"
        if "@" in uri.partition(":")[2] or "?" in uri:
            raise UserError(_UNCLEAR)
        return Address(uri, uri, uri)
    sql = scheme.partition("+")[0] in _SQL
    on_disk = scheme.lower().startswith(("sqlite", "file")) and rest.startswith("/")
    login, parts = ("", urlsplit(f"//{rest}")) if on_disk else _split_login(rest)
    user, _, password = map(unquote, login.partition(":"))
    fields = [*filter(None, parts.query.split("&"))]
    public = [f for f in fields if f.split("=")[0] in _PUBLIC_FIELDS and ";" not in f and sql]
    private = [f for f in fields if f not in public]
    if parts.fragment and private:
        private[-1] += f"%23{parts.fragment}"

    def spell(login: list[str], more: list[str]) -> str:
        at, query = "@" if any(login) else "", "&".join(public + more)
        return f"{scheme}://{':'.join(login)}{at}{parts.netloc}{parts.path}{query and '?'}{query}"

    # On the web a token often stands in the place of the user's name.
    names = [HIDDEN] if login and not sql else [quote(user, safe=""), *[HIDDEN] * bool(password)]
    shown = spell(names, [HIDDEN] * bool(private))
    if HIDDEN in (user, password):
        user, password = user if sql else "", ""
    private = [f for f in private if f.rpartition("=")[2] != HIDDEN]
    whole = spell([quote(user, safe=""), *[quote(password, safe="")] * bool(password)], private)
    return Address(shown, spell([], []), whole, user, password, "&".join(private))


def _split_login(text: str) -> tuple[str, SplitResult]:
    """The login and the rest. People type passwords unencoded, so any @ may be the one between."""
    for start in (0, *(i + 1 for i, character in enumerate(text) if character == "@")):
        try:
            parts = urlsplit(f"//{text[start:]}")
            _ = parts.port
        except ValueError:
            continue
        keys = "".join(field.partition("=")[0] for field in parts.query.split("&"))
        if "@" not in parts.netloc + parts.path + keys + parts.fragment:
            return text[: max(start - 1, 0)], parts
        if start == 0 and "@" not in parts.netloc:
            break  # in "a/b@c" the host may be a or c, and the wrong one must not be contacted
    raise UserError(_UNCLEAR)


def conceal(word: str) -> str:
    """A word of a command, without the credentials of a URI in it."""
    before, slashes, rest = word.partition("://")
    if not slashes or not {"@", "?"} & set(rest):
        return word
    key, assigns, scheme = before.rpartition("=")
    with suppress(UserError):
        address = parse(f"{scheme}://{rest}")
        return f"{key}{assigns}{address}" if address.secrets else word
    return f"{before}://{HIDDEN}"


def mask_passwords(text: str) -> str:
    """For free text and the arguments of a user's classes, which `parse` cannot take apart."""
    return _PASSWORD.sub(rf"\1\2\3{HIDDEN}", text)


def explain(error: Exception, address: Address | None) -> str:
    """One short line on a failure. A driver's or a server's own words may quote the credentials."""
    text = str(error)
    if address and address.secrets and not isinstance(error, SchemaError):
        basic = b64encode(f"{address.user}:{address.password}".encode()).decode()
        spellings = {s for x in address.secrets for s in (x, quote(x, safe=""), repr(x)[1:-1])}
        for secret in sorted({basic, *spellings}, key=len, reverse=True):
            text = text.replace(secret, HIDDEN)
    text = textwrap.shorten(text, 300, placeholder=" …").rstrip(".") or type(error).__name__
    if address and address.lacks_credentials and not isinstance(error, SchemaError):
        return f"{text}. Credentials are never stored: give the whole tracking.uri again"
    return text
