"""The names that users may give their own tags, which stand beside ours in MLflow."""

import re

_OURS = {
    *("role", "sweep", "sweep_id", "trial", "round", "kind", "outcome", "charted", "winner"),
    *("command", "verdict", "best_trial", "rerun_of", "extends", "ranked", "metric", "git_dirty"),
}
NAME = re.compile(r"[A-Za-z_][\w-]{0,99}", re.ASCII)


def is_free(name: str) -> bool:
    return name not in _OURS and NAME.fullmatch(name) is not None
