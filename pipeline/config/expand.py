"""Expands overrides into resolved configs, composing once per combination of config groups."""

import math
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.hydra_config import HydraConfig
from hydra.core.object_type import ObjectType
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, QuotedString
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf

from pipeline.config.cache import composed
from pipeline.config.overrides import protect
from pipeline.errors import UserError, nearest
from pipeline.results.schema import Config
from pipeline.sweep.axis import rounded
from pipeline.sweep.spec import check_configs, check_size
from pipeline.tracking.address import mask_passwords

AXES = ("eta", "lambda")
_USES_AXIS = re.compile(r"\$\{[^}]*\b(eta|lambda)\b")


def parse(loader: ConfigLoader | None, overrides: Sequence[str]) -> list[Override]:
    parser = OverridesParser.create(config_loader=loader)
    parsed = []
    for text in overrides:
        try:
            parsed += parser.parse_overrides([text])
        except HydraException as error:
            raise UserError(
                f"{mask_passwords(text)} is not understood: {str(error).splitlines()[0]}. "
                "Put a value with special characters in quotes, as in \"key='a (b)'\"."
            ) from None
    return parsed


def _options(loader: ConfigLoader, group: str) -> list[str]:
    """As `loader.get_group_options`, which copies all of Hydra's schemas each time it is asked."""
    sources = (source for source in loader.get_sources() if source.is_group(group))
    return sorted({name for source in sources for name in source.list(group, ObjectType.CONFIG)})


def shapes_config(loader: ConfigLoader, override: Override) -> bool:
    """Whether it takes part in composing, as opposed to setting a value afterwards."""
    key = override.key_or_group
    if key.startswith("hydra.") or override.is_delete():
        return True
    options = [] if "." in key else _options(loader, key)
    if not options or isinstance(override.value(), dict):
        return False
    for value in values_of(override):
        if value not in options:
            known = [option for option in options if not option.startswith("_")]
            raise UserError(f"{key}={value} does not exist. {nearest(str(value), known)}")
    return True


def values_of(override: Override) -> list[Any]:
    if not override.is_sweep_override():
        return [override.value()]
    if override.is_interval_sweep():
        raise UserError(f"{override.input_line} has no end. Use a range, such as 1e-3..1:20.")
    span: Any = override.value()
    if override.is_range_sweep():
        # Hydra's own range adds up rounded steps, so range(0.1,0.4,0.1) would include 0.4.
        count = math.ceil(round((span.stop - span.start) / span.step, 9)) if span.step else 0
        check_size(count)
        values = [span.start + i * span.step for i in range(count)]
        values = [rounded(value) if isinstance(value, float) else value for value in values]
    else:
        values = [_plain(value) for value in override.sweep_iterator()]
    if not values:
        raise UserError(f"{override.input_line} is an empty range, so there is nothing to run.")
    return values


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return value.text if isinstance(value, QuotedString) else value


def resolved(config: DictConfig, choices: Mapping[str, str]) -> Config:
    """A job's config as plain data, with the option that each group chose under `choices`."""
    job = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    plain: Any = OmegaConf.to_container(job, resolve=True)
    chosen = {key: choices[key] for key in choices if "/" not in key}
    return plain | {"choices": chosen, "passed": {}}


def expand(loader: ConfigLoader, master: DictConfig, arguments: Sequence[str]) -> list[Config]:
    """One config per combination of swept keys. η and λ stay lists unless a key refers to them."""
    params: Any = master.hydra.sweeper.params or {}
    recipe = parse(loader, [protect(f"{key}={value}") for key, value in params.items()])
    typed = parse(loader, arguments)
    cases: Any = next((o.value() for o in typed if o.key_or_group == "cases"), master.cases)
    expansion = _Expansion(loader, master)
    for case in cases or [""]:
        layers = *recipe, *parse(loader, [protect(word) for word in _words(str(case))]), *typed
        expansion.add(list({override.get_key_element(): override for override in layers}.values()))
    for key in expansion.given - expansion.applied:
        raise UserError(f"There is no key {key!r} in this sweep. {expansion.advice(key)}")
    return expansion.configs


def _words(case: str) -> list[str]:
    """Split at spaces outside quotes. A backslash stays, as in a path of Windows."""
    lexer = shlex.shlex(case, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    try:
        return list(lexer)
    except ValueError:
        raise UserError(
            f"cases: a quote is not closed in {mask_passwords(case)}. Put a value that holds a "
            "quote within quotes of the other kind."
        ) from None


class _Expansion:
    def __init__(self, loader: ConfigLoader, master: DictConfig) -> None:
        self.loader, self.name, self.configs = loader, master.hydra.job.config_name, list[Config]()
        self.given, self.applied, self.known = set[str](), set[str](), set[str]()
        overrides = master.hydra.overrides
        # Composing is slow, so `master` serves as the config of the overrides that made it.
        self._unused = {frozenset([*overrides.hydra, *overrides.task]): master}

    def add(self, overrides: list[Override]) -> None:
        shaping = [override for override in overrides if shapes_config(self.loader, override)]
        setting = {o.key_or_group: values_of(o) for o in overrides if o not in shaping}
        added = {o.key_or_group for o in overrides if o.is_add() or o.is_force_add()}
        added |= {key for key in setting if key.startswith(("args.", "tags."))}
        if any(o.key_or_group == "experiment" and o.is_sweep_override() for o in shaping):
            raise UserError("experiment cannot be swept. Run one recipe at a time.")
        options = [list(_spellings(override)) for override in shaping]
        combinations = math.prod(map(len, options))
        check_size(combinations * math.prod(map(len, setting.values())))
        self.given |= setting.keys()
        for choice in product(*options):
            config = self._compose(choice)
            keys = dotted(OmegaConf.to_container(config), "hydra")
            self.known |= keys.keys()
            # A key that this option lacks, such as solver.batch_size under gd, cannot matter here.
            here = {key: values for key, values in setting.items() if key in keys or key in added}
            self.applied |= here.keys()
            if "${" in f"{keys}{here}":  # `${hydra:…}` reads this singleton, which is slow to set
                HydraConfig.instance().set_config(config)
            if not _USES_AXIS.search(f"{config}{here}"):
                here |= {axis: [here[axis]] for axis in AXES if len(here.get(axis, ())) > 1}
            check_configs(len(self.configs) + math.prod(map(len, here.values())))
            for values in product(*here.values()):
                for key, value in zip(here, values, strict=True):
                    OmegaConf.update(config, key, value, force_add=True)
                self.configs.append(resolved(config, config.hydra.runtime.choices))

    def _compose(self, overrides: Sequence[str]) -> DictConfig:
        config = self._unused.pop(frozenset(overrides), None)
        return composed(self.loader, self.name, overrides) if config is None else config

    def advice(self, key: str) -> str:
        group, _, rest = key.partition(".")
        options = _options(self.loader, group) if rest else []
        if having := [o for o in options if rest in self._compose([f"{group}={o}"])[group]]:
            return f"It belongs to {' or '.join(f'{group}={o}' for o in having)}: add that."
        return nearest(key, sorted(known for known in self.known if "_target_" not in known))


def _spellings(override: Override) -> Iterator[str]:
    if override.is_sweep_override():
        yield from (f"{override.get_key_element()}={v}" for v in override.sweep_string_iterator())
    else:
        yield str(override.input_line)


def dotted(config: Any, *leave_out: str) -> dict[str, object]:
    """Every node of nested dictionaries by its dotted key, branches included."""
    nodes = {}
    for key, value in config.items():
        if key not in leave_out:
            nodes[key] = value
            if isinstance(value, dict):
                nodes |= {f"{key}.{inner}": leaf for inner, leaf in dotted(value).items()}
    return nodes
