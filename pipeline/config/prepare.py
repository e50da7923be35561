"""A new sweep from its composed configs. `replay.py` and `extension.py` start from a stored one."""

from collections.abc import Sequence
from pathlib import Path

from pipeline.config.build import Sweep, anchor, build, check_keys, retract_claims
from pipeline.config.credentials import set_apart
from pipeline.config.passed import Passed
from pipeline.results.schema import Config
from pipeline.shell import command_line
from pipeline.tracking.address import mask_passwords

_DEFAULT_DATA = "diabetes"


def prepare(
    configs: list[Config],
    words: Sequence[str],
    folder: Path | None,
    config_name: str,
    passed: Passed | None = None,
) -> Sweep:
    """Check a sweep's configs. The other arguments make up the command that would repeat it."""
    passed = passed or Passed()
    table, configs = passed.table, passed.with_parts(configs)
    typed = [*words, "data"] if table is not None else [*words]  # a table in memory counts as typed
    anchor(configs, folder)
    retract_claims(configs, typed)
    # The default table is for the linear model. A function gets one only if the user names it.
    is_named = table is not None or any(word.startswith("data=") for word in words)
    for config in configs:
        passed.mark(config)
        is_default = config["choices"]["data"] == _DEFAULT_DATA and not config["data"]["path"]
        if (config["function"] or config["train"]) and is_default and not is_named:
            config["choices"]["data"] = None
        if table is not None or config["choices"]["data"] is None:
            config["data"] |= {"source": None, "path": None}
    check_keys(configs[0], [*typed, *passed.groups])
    command = ["etasweep", "run", *map(mask_passwords, set_apart(words))]
    command += ["data.path=FILE"] if table else []
    command += passed.placeholders
    command += ["--config-dir", str(folder)] if folder else []
    command += ["--config-name", config_name] if config_name != "config" else []
    return build(configs, command_line(*command), passed)
