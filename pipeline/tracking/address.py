"""Tracking URIs, which may hold a password."""

import re
import textwrap
from urllib.parse import unquote

from pipeline.results.files import redact

_LOGIN = re.compile(r"(?P<scheme>[\w+]+://)(?P<user>[^/:@]*):(?P<password>.*)@(?P<rest>.*)")


def is_http(uri: str | None) -> bool:
    return uri is not None and uri.lower().startswith(("http://", "https://"))


def split_login(uri: str) -> tuple[str, tuple[str, str] | None]:
    """The URI without its user and password, and those two."""
    match = _LOGIN.fullmatch(uri)
    if match is None:
        return uri, None
    return match["scheme"] + match["rest"], (unquote(match["user"]), unquote(match["password"]))


def explain(error: Exception, uri: str | None) -> str:
    """One short line on a failure. A database driver may quote the password outside any URI."""
    text = str(error)
    if uri is not None:
        text = text.replace(uri, redact(uri))
        if match := _LOGIN.fullmatch(uri):
            for password in {match["password"], unquote(match["password"])} - {""}:
                text = re.sub(rf"(?<!\w){re.escape(password)}(?!\w)", "***", text)
    return textwrap.shorten(redact(text), 300, placeholder=" …").rstrip(".") or type(error).__name__
