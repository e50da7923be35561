"""`tracking.json`: where a sweep is logged, and whether all of it is."""

from pathlib import Path

from pipeline.errors import UserError
from pipeline.results.files import Json, read_json

RECEIPT = "tracking.json"


def read_receipt(folder: Path) -> Json:
    """Empty if the file is missing or damaged: the store can be searched for the sweep instead."""
    try:
        return read_json(folder / RECEIPT)
    except (FileNotFoundError, UserError):
        return {}
