"""The worked examples of docs/extending.md."""

import re
from pathlib import Path

PAGE = (Path(__file__).parents[1] / "docs/extending.md").read_text()


def write_examples(folder):
    """Writes the page's files, and returns its commands."""
    for name, text in re.findall(r"`([\w/.]+)`:\n\n```\w+\n(.*?)```", PAGE, re.DOTALL):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return re.findall(r"^etasweep run .*", PAGE, re.MULTILINE)
