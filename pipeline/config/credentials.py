"""Takes the credentials out of overrides and configs before Hydra can print or store them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch
from urllib.parse import unquote

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from pipeline.config.expand import dotted
from pipeline.config.overrides import unquoted
from pipeline.errors import UserError
from pipeline.tracking.address import HIDDEN, Address, conceal, parse

Keep = Callable[[Address], object]
_URI = "tracking.uri"
# Free text, and the arguments of a user's own classes, are passed on as they were typed.
_AS_TYPED = ("name=", "description=", "data.source.", "+")


def set_apart(words: Sequence[str], keep: Keep = lambda address: None) -> list[str]:
    """The words as they may be shown. `keep` is given an address that had credentials."""
    shown = []
    for word in words:
        key, _, value = word.partition("=")
        if key.lstrip("+") == _URI and {"@", "?"} & set(value):
            address = parse(_interpolated(unquoted(value)))
            if address.secrets:
                keep(address)
                word = f"{key}={address}"
        elif conceal(word) != word and (not word.startswith(_AS_TYPED) or "tracking" in key):
            raise UserError(f"{conceal(word)} holds credentials. Give them as {_URI}=URI.")
        shown.append(word)
    return shown


def _interpolated(uri: str) -> str:
    try:
        return str(OmegaConf.create({"uri": uri}).uri)
    except OmegaConfBaseException:  # its message quotes the URI
        raise UserError(
            f"{_URI} has a ${{...}} that is not ${{oc.env:NAME}} of a variable that is set. "
            "In a password, write $ as %24."
        ) from None


@contextmanager
def apart_from_configs(keep: Keep) -> Iterator[None]:
    """Hydra has no hook between composing a config and printing it, so its loader is wrapped."""
    load = ConfigLoaderImpl.load_configuration

    def load_concealed(*args: Any, **keys: Any) -> DictConfig:
        config = load(*args, **keys)
        nodes = dotted(OmegaConf.to_container(config), "hydra")
        written = str(nodes.get(_URI) or "")
        try:
            address = parse(str(config.tracking.uri) if written else "")
        except OmegaConfBaseException:  # it may need a key that is set later
            if conceal(written) == written:
                return config
            address = parse(_interpolated(written))
        if address.secrets:
            keep(address)
            for key in nodes:  # another key that the URI quotes may hold its password
                if f"${{{key}}}" in written or f"${{{key.removeprefix('tracking')}}}" in written:
                    value = unquote(str(OmegaConf.select(config, key)))
                    if any(secret in value for secret in address.secrets):
                        OmegaConf.update(config, key, HIDDEN)
            config.tracking.uri = address.shown
        return config

    with patch.object(ConfigLoaderImpl, "load_configuration", load_concealed):
        yield
