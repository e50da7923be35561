"""Another Hydra app as a training loop: its overrides become keys, and its launcher runs jobs."""

import hashlib
import inspect
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any
from unittest.mock import patch

from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Override
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from pipeline.config.app import compose
from pipeline.config.expand import parse, values_of
from pipeline.config.overrides import from_python
from pipeline.errors import UserError
from pipeline.results.schema import Config
from pipeline.sweep.loop.trial import Job, Launcher, Trace
from pipeline.sweep.spans import is_range
from pipeline.sweep.spec import check_configs

_USUAL_NAMES = {  # of a key's last part
    "eta": ("lr", "learning_rate", "eta", "step_size"),
    "lam": ("weight_decay", "wd", "lam", "lambda", "l2", "reg_lambda", "l2_regularization"),
    "seed": ("seed", "random_seed", "random_state"),
}


class App(Launcher):
    def __init__(
        self, context: HydraContext, function: Callable[..., Any], config: Any, words: list[str]
    ) -> None:
        self._context, self._function, self._config = context, function, config
        self.options = config.hydra.sweeper
        given = [f"{key}={value}" for key, value in (self.options.params or {}).items()]
        overrides = parse(context.config_loader, [*given, *words])
        self._values = {o.get_key_element(): _values(o) for o in overrides}
        if "seed" not in self._values and isinstance(config.get("seed"), int):
            self._values["seed"] = [config.seed]
        self.keys = {role: key for role in _USUAL_NAMES if (key := self._key_of(role))}
        others = {k: v for k, v in self._values.items() if k not in self.keys.values()}
        check_configs(math.prod(map(len, others.values())))
        self._cases = [dict(zip(others, each, strict=True)) for each in product(*others.values())]

        # With these it is named, called and fingerprinted as any other function is.
        self.__name__, self.__module__ = config.hydra.job.name, function.__module__
        takes = [*self.keys, *(["epochs"] if self.options.epochs else [])]
        self.__signature__ = inspect.Signature(
            [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in takes]
            + [inspect.Parameter("args", inspect.Parameter.VAR_KEYWORD)]
        )
        self._digest = hashlib.sha256("".join(self._composed()).encode()).hexdigest()

    def __call__(self, **arguments: Any) -> None:
        raise NotImplementedError("Its jobs run through `launch`.")

    def _key_of(self, role: str) -> str | None:
        """The override that the user has named for this role, or the first with a usual name."""
        by_name = {key.lstrip("+"): key for key in self._values}
        if named := self.options[role]:
            if named not in by_name:
                raise UserError(f"hydra.sweeper.{role}={named} needs values: add {named}=VALUES.")
            return by_name[named]
        usual = (k for n, k in by_name.items() if n.rpartition(".")[2] in _USUAL_NAMES[role])
        if role == "seed":
            return next((key for key in usual if isinstance(self._values[key][0], int)), None)
        return next((k for k in usual if any(map(is_range, self._values[k]))), None)

    def _composed(self) -> Iterator[str]:
        """The app's config in each case, so that a wrong key is refused before any job."""
        for case in self._cases:
            tuned = {key: self._values[key][0] for key in self.keys.values()}
            samples = {key: _sample(value, key in tuned) for key, value in (case | tuned).items()}
            try:
                config = self._context.config_loader.load_sweep_config(
                    self._config, _overrides(samples)
                )
            except HydraException as error:
                raise UserError(str(error).partition("Config search path")[0].strip()) from None
            own = [str(key) for key in config if key != "hydra"]
            yield OmegaConf.to_yaml(OmegaConf.masked_copy(config, own))

    def configs(self, train: str, command: str) -> list[Config]:
        """Those of a sweep of this app, which goes by the name `train` and starts by `command`."""
        keys: dict[str, Any] = {role: self._values[key] for role, key in self.keys.items()}
        keys |= {"train": train, "zoom.budget": self.options.budget}
        for key in ("epochs", "metric", "maximise", "name", "output_dir", "tracking", "report"):
            keys |= {} if self.options[key] is None else {key: self.options[key]}
        # The app's own schemas, such as one named "config", must not be laid over our files.
        store = ConfigStore.instance()
        hydras = {k: v for k, v in store.repo.items() if k == "hydra" or k.startswith("_dummy")}
        with patch.object(store, "repo", hydras):
            seeds = compose([from_python(key, value) for key, value in keys.items()])
        return [
            config | {"args": case, "choices": config["choices"] | {"app": command}}
            for case in self._cases
            for config in seeds
        ]

    def launch(self, calls: Sequence[tuple[Job, Mapping[str, Any]]]) -> list[Trace]:
        if not calls:
            return []
        first, function = calls[0][0].batch.rows[0]["trial"], self._function
        jobs = [job for job, _ in calls]

        def follow(config: DictConfig) -> Trace:
            return jobs[HydraConfig.get().job.num - first].run(lambda: function(config))

        launcher = Plugins.instance().instantiate_launcher(
            hydra_context=self._context, task_function=follow, config=self._config
        )
        overrides = []
        for job, fixed in calls:
            chosen = {self.keys.get(name, name): v for name, v in job.arguments.items()}
            if self.options.epochs:  # it says how long the app runs, and is not passed to it
                del chosen["epochs"]
            overrides.append(_overrides({**fixed, **chosen}))
        return [done.return_value for done in launcher.launch(overrides, initial_job_idx=first)]


def _values(override: Override) -> list[Any]:
    """Numbers as they are, an interval as a range, and all else in Hydra's spelling."""
    given: Any = override.value()
    if override.is_interval_sweep():
        return [f"{given.start!r}..{given.end!r}"]
    if not override.is_sweep_override():
        spelt = None if override.is_delete() else override.get_value_element_as_str()
        return [given if isinstance(given, int | float) else spelt]
    pairs = zip(values_of(override), override.sweep_string_iterator(), strict=False)
    return [value if isinstance(value, int | float) else text for value, text in pairs]


def _sample(value: Any, is_axis: bool) -> Any:
    """A plain value in place of a range."""
    is_tuned = is_range(value) and (is_axis or value[0].isdigit())
    return 1 if is_tuned else value


def _overrides(values: Mapping[str, Any]) -> list[str]:
    return [key if value is None else f"{key}={value}" for key, value in values.items()]
