"""The code blocks of the docs, and tables for the file names that they use."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).parents[1]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)


@dataclass
class Block:
    language: str
    code: str
    before: str
    """The last line of text since the block before, if there is any."""

    @property
    def file(self):
        named = re.fullmatch(r"`([\w/.]+)`:", self.before)
        return named and named[1]

    @property
    def skipped(self):
        return bool(re.fullmatch(r"<!-- not run: .+ -->", self.before))

    def write(self, folder):
        (folder / self.file).parent.mkdir(parents=True, exist_ok=True)
        (folder / self.file).write_text(self.code, encoding="utf-8")


def blocks(page):
    pieces = FENCE.split(page.read_text(encoding="utf-8"))
    return [
        Block(language, textwrap.dedent(code), text.strip().rpartition("\n")[2].strip())
        for text, language, code in zip(pieces[:-1:3], pieces[1::3], pieces[2::3], strict=True)
    ]


def write_examples(folder, page="extending.md"):
    """Writes a page's files, and returns its commands."""
    found = blocks(ROOT / "docs" / page)
    for block in found:
        if block.file:
            block.write(folder)
    return [line for block in found if block.language == "sh" for line in block.code.splitlines()]


def write_tables(folder):
    """Small made-up tables that stand in for the reader's own."""
    rng, n = np.random.default_rng(0), 120
    size, age, noise = rng.uniform(40, 200, n).round(), rng.integers(18, 80, n), rng.normal(size=n)
    city, years = rng.choice(["Oslo", "Lyon", "Porto"], n), rng.uniform(0.5, 3, n).round(1)
    houses = {"size": size, "age": age, "city": city}
    tables = {
        "houses": houses | {"price": 3 * size - age + 50 * (city == "Oslo") + 40 * noise},
        "new_houses": {name: column[:5] for name, column in houses.items()},
        "loans": {"age": age, "city": city, "default": np.where(age / 20 < 2 + noise, "yes", "no")},
        "claims": {"age": age, "years": years, "claims": rng.poisson(years * age / 50)},
        "sales": {"date": pd.date_range("2024", periods=n), "ads": size, "units": size + 9 * noise},
        "visits": {"patient": np.arange(n) // 4, "age": age, "pressure": 90 + age + 9 * noise},
    }
    for name, columns in tables.items():
        pd.DataFrame(columns).to_csv(folder / f"{name}.csv", index=False)
