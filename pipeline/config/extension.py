"""A stored sweep's frozen configs, with more values for some of their keys."""

import re
from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

from pipeline.config.app import compose
from pipeline.config.build import Sweep, anchor, build, check_keys, retract_claims
from pipeline.config.expand import AXES, parse, values_of
from pipeline.config.merging import joined, merged
from pipeline.config.overrides import protect
from pipeline.config.passed import GROUPS, Passed
from pipeline.config.replay import PATHS, located
from pipeline.config.site import SITE_KEYS
from pipeline.errors import UserError, nearest
from pipeline.results.listing import values_in
from pipeline.results.schema import Config, Manifest
from pipeline.shell import command_line
from pipeline.tracking.address import mask_passwords

_PLAIN = ("objective", "epochs", "tol", "seed", "curve_spacing")
_WHOLE = ("name", "description", "lead", "gap", "zoom")
_FROZEN = ("data", "validation", "refit", "metric", "maximise")


def of_the_site(key: str) -> bool:
    """Whether it says only where the data is, or where to run and log."""
    return key in PATHS or key.partition(".")[0] in SITE_KEYS


def extended(
    manifest: Manifest,
    words: Sequence[str],
    site: Mapping[str, str],
    folder: Path | None,
    passed: Passed,
) -> Sweep:
    """`words` give the new values, and `site` is as for a rerun."""
    configs = located(manifest, site, passed)
    name = re.sub(r"^[\d-]+_\d+_|(-extended)?(-\d+)?$", "", manifest["name"])
    for config in configs:
        config["name"] = f"{name}-extended"
    command = ["etasweep", "extend", manifest["name"], *map(mask_passwords, words)]
    command += ["--config-dir", str(folder)] if folder else []
    check_keys(configs[0], words)
    zoom = configs[0]["zoom"]
    for config in (configs := passed.with_parts(_widened(configs, words, folder), adding=True)):
        passed.mark(config)
    for config in configs if zoom["rounds"] or zoom.get("guided") else ():
        config["zoom"] |= {} if config["zoom"]["rounds"] else {"guided": True}
    return build(configs, command_line(*command), passed)


def added(words: Sequence[str], stored: list[Config], sweep: Sweep) -> dict[str, Any]:
    """By key, the values that were given, and those of them that the `stored` configs held."""
    typed = {o.key_or_group: values_of(o) for o in parse(None, [protect(word) for word in words])}
    values = {
        key: [value for each in own for value in _listed(each)]
        for key, own in typed.items()
        if key not in ("name", "description", "lead")
    }

    for group in GROUPS:  # a part may be passed as an object, with no word
        old = _values(stored, group)
        new = [name for name in _values(sweep.configs, group) if name not in old]
        values |= {group: [*dict.fromkeys([*values.get(group, ()), *new])]} if new else {}
    held = {
        key: [value for value in own if value in _values(stored, key)]
        for key, own in values.items()
        if "." not in key or key.partition(".")[0] not in values  # or it is a new option's number
    }
    return {"added": values, "held": {key: own for key, own in held.items() if own}}


def _values(configs: list[Config], key: str) -> list[Any]:
    return [value for config in configs for value in values_in(config, key)]


def _widened(stored: list[Config], words: Sequence[str], folder: Path | None) -> list[Config]:
    """The old configs keep their places, and every combination with a new value follows."""
    given = {o.key_or_group: o for o in parse(None, [protect(word) for word in words])}
    values = {key: values_of(override) for key, override in given.items()}
    anchor(configs := deepcopy(stored), folder)
    retract_claims(configs, words)

    def composed(head: str) -> list[Any]:
        own = [str(given[key].input_line) for key in given if key.partition(".")[0] == head]
        folders = (Path(each) for each in reversed(configs[0]["code_folders"]))
        return compose(own, next((f for f in folders if any(f.glob(f"{head}/*.yaml"))), None))

    for key, own in values.items():
        head, _, name = key.partition(".")
        _check(key, own)
        if head in _WHOLE and not (name and head in values):
            change = {head: {name: own[0]}} if name else {head: composed(head)[0][head]}
            configs = [merged(config, change, whole=not name) for config in configs]
        elif key in AXES:
            new = [value for each in own for value in _listed(each)]
            configs = [
                merged(c, {key: list(dict.fromkeys([*_listed(c.get(key)), *new]))}) for c in configs
            ]
        elif key in GROUPS:
            options = [{key: o[key], "choices": {key: o["choices"][key]}} for o in composed(key)]
            configs = joined(configs, configs, options, whole=True)
        elif key in _PLAIN:
            configs = joined(configs, configs, [{key: value} for value in own])
        elif head == "args" and name not in configs[0]["args"]:
            raise UserError(
                f"This sweep left {key} at the function's default, so it cannot tell old trials "
                "from new ones. Start a new sweep with all its values."
            )
        elif head not in values:  # or else it is meant for the options that are named with it
            having = [config for config in configs if name in _node(config, head)]
            if not having:
                raise UserError(f"There is no key {key!r} in this sweep. Name its {head} too.")
            configs = joined(configs, having, [{head: {name: value}} for value in own])
    return configs


def _check(key: str, values: Sequence[object]) -> None:
    head, _, name = key.partition(".")
    if key == "data.expand":  # expansions are scored on the same folds
        return
    if head in _FROZEN:
        raise UserError(
            f"{key} cannot change: old and new trials must be scored alike, on the same data and "
            "split. Start a new sweep with `etasweep run`."
        )
    known = (*GROUPS, "args", "zoom") if name else (*AXES, *GROUPS, *_PLAIN, *_WHOLE)
    if head not in known:
        raise UserError(f"A sweep cannot be extended by {key!r}. {nearest(head, known)}")
    if head in _WHOLE and len(values) > 1:
        raise UserError(f"{key} cannot be swept: it holds for the whole sweep. Give one value.")
    if head == "zoom" and name not in ("", "rounds", "tol", "work", "budget"):
        raise UserError(f"There is no key {key!r}. Use zoom.rounds, .tol, .work or .budget.")


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _node(config: Any, group: str) -> Mapping[str, object]:
    return config[group]
