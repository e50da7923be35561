"""Hydra: from overrides to a checked `Sweep`."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
"""The built-in configs: inside the package once installed, and beside it in a checkout."""
