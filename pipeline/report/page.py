"""The pages: one sweep's report, and a comparison of several.

The plotting libraries are imported only when a page is built, or by `prepare`.
"""

import threading
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import jinja2

from pipeline.data.wording import count, number, with_error
from pipeline.report import comparison, tables, text, views
from pipeline.results import extension, ranking
from pipeline.results.files import atomic
from pipeline.results.record import OUTCOME_COLOURS, Record
from pipeline.results.step_words import StepWords
from pipeline.results.tables import ROUGH, shown_outcomes

_HEAD_START = "etasweep-report"
_ROUGH_COLOUR = "#d5dbe1"


def prepare() -> None:
    """Start to import matplotlib, which on a new machine also lists the fonts. Returns at once."""
    # Not seaborn: it imports SciPy, as the sweep may, and two threads in one package can deadlock.
    threading.Thread(target=import_module, args=("matplotlib.figure",), name=_HEAD_START).start()


def build(record: Record, figures: Sequence[str] = ()) -> Path:
    """Write `report.html`, `figures/` and `tables/` into the record's folder.

    `figures` are the dotted paths of further `FigureFunction`s.
    """
    _await_head_start()
    from pipeline.report import render

    functions = render.figure_functions(record, figures)
    tables.write_table(record.trials, record.folder / "tables/trials.csv")
    reasons = {each["window"]: each["stop_reason"] for each in record.summary["zoom"]["windows"]}
    sections = []
    for index, part in enumerate(ranking.by_dataset(record)):
        suffix = f"-{index + 1}" if index else ""
        pictures = [render.draw(name + suffix, draw, part) for name, draw in functions.items()]
        wanted = f"{record.config['lead']}{suffix}"
        lead = next((picture for picture in pictures if picture and picture.name == wanted), None)
        listed = {"best_trials": tables.best_trials(part), "rounds": tables.rounds(part)}
        for name, table in listed.items():
            tables.write_table(table, record.folder / f"tables/{name}{suffix}.csv")
        sections.append(
            {
                "suffix": suffix,
                "summary": part.summary,
                "outcomes": shown_outcomes(part.trials),
                "stop_reason": reasons[ranking.ranked(part)["window"].iloc[0]],
                "lead": lead,
                "measure": views.measure(part),
                "step": _best_step(part),
                "pictures": [picture for picture in pictures if picture and picture is not lead],
                **listed,
            }
        )
    around = {"extends": extension.sentences(record), "repetition": _repetition(record)}
    return _write(record.folder, "report.html", record=record, sections=sections, **around)


def _repetition(record: Record) -> str:
    """Its command. No shell can pass the objects of a notebook, so then it is a line of Python."""
    first = record.config
    keys = dict.fromkeys(key for config in record.manifest["configs"] for key in config["passed"])
    if not keys or first["choices"].get("app"):
        return record.summary["command"]
    if first["choices"]["data"] and not (first["data"]["path"] or first["data"]["source"]):
        keys["data"] = None
    given = ", ".join(f"{key.replace('.', '__')}=…" for key in keys)
    return f"api.rerun({record.name!r}, {given})"


def _best_step(record: Record) -> StepWords | None:
    if not record.summary["best_eta"] or record.task == "loop":
        return None
    return views.step_words(record, record.summary["step_sizes"][0])


def compare(records: Sequence[Record], folder: Path) -> Path:
    """Write one page on several sweeps into `folder`, with its `figures/` and `tables/`."""
    _await_head_start()
    from pipeline.report import canvas, render
    from pipeline.report.figures import side_by_side

    entries = comparison.entries(records)
    listed = {"winners": comparison.winners(entries), "settings": comparison.differences(entries)}
    for name, table in listed.items():
        tables.write_table(table, folder / f"tables/{name}.csv")
    with canvas.theme():
        plots = side_by_side.plots(entries)
        pictures = [render.save(name, plot, folder) for name, plot in plots.items()]
    verdict, headline = "\n".join(comparison.verdict(entries)), comparison.has_headline(entries)
    content = {"entries": entries, "verdict": verdict, "headline": headline, "pictures": pictures}
    return _write(folder, "comparison.html", **content, **listed)


def _await_head_start() -> None:
    for thread in threading.enumerate():
        if thread.name == _HEAD_START:
            thread.join()


def _write(folder: Path, template: str, **content: Any) -> Path:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pipeline.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=number, with_error=with_error, cell=text.cell, counted=count)
    colours = OUTCOME_COLOURS | {ROUGH: _ROUGH_COLOUR}
    page = environment.get_template(template).render(colours=colours, **content)
    path = folder / "report.html"
    with atomic(path) as scratch:
        scratch.write_text(page, encoding="utf-8")
    return path
