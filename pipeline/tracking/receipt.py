"""`tracking.json`: where a sweep is logged, and whether all of it is."""

from pathlib import Path
from typing import TypedDict

import msgspec

from pipeline.errors import UserError
from pipeline.results.files import read_json

RECEIPT = "tracking.json"


class Receipt(TypedDict, total=False):
    uri: str | None  # without credentials; None for the output folder's own store
    experiment: str
    run_id: str | None  # of the parent run
    complete: bool
    link: str | None  # to the comparison of trials, on an http server


def read_receipt(folder: Path) -> Receipt:
    """Empty if the file is missing or damaged: the store can be searched for the sweep instead."""
    try:
        return msgspec.convert(read_json(folder / RECEIPT), Receipt)
    except UserError, msgspec.ValidationError:
        return {}
