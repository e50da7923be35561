"""Sentences that change how a score is to be read. They open the verdict."""

from collections.abc import Iterator

from pipeline.data.dataset import Dataset
from pipeline.data.model import Model
from pipeline.data.wording import count, number, quoted
from pipeline.results.schema import Best, OtherSplit, TaskFacts
from pipeline.shell import command_line
from pipeline.sweep.table.findings.insights import WILD_REMEDY, far_cells
from pipeline.sweep.table.findings.leaks import exact_fit, separates
from pipeline.sweep.table.window import TableWindow

_NAMED = 5  # features


def of_the_data(window: TableWindow) -> Iterator[str]:
    if sources := exact_fit(window.workload, window.problem):
        names = ", ".join(map(repr, sources[:_NAMED]))
        if len(sources) > _NAMED:
            names += " and others"
        yield (
            f"Likely leak: {window.data.encoder.target!r} is determined exactly by {names}, so a "
            "perfect fit exists. Leave out with data.drop=[…] whatever is not known before the "
            "target is."
        )
    yield from shared_with_test(window.data)


def shared_with_test(data: Dataset) -> list[str]:
    """A caution for the rows, and one for the groups, that a test file shares with training."""
    cautions, shared = [], data.overlap
    if shared and shared.rows:
        cautions.append(
            f"Caution: training has a copy of {shared.rows:,} of the test file's "
            f"{count(len(data.test.y), 'row')}, so the test scores do not hold for new rows. "
            "Remove the copies from one of the files."
        )
    if shared and shared.groups:
        cautions.append(
            f"Caution: training has rows of {shared.groups:,} of the test file's "
            f"{count(shared.test_groups, 'group')} of {quoted(data.train.ties.column)}, so the "
            "test scores do not hold for new groups. Keep each group in one of the files."
        )
    return cautions


def of_far_test_cells(facts: TaskFacts) -> Iterator[str]:
    if facts["data"] and (cells := facts["data"].get("far_test_cells")):
        yield (
            f"Caution: the test scores include values far outside those in training: "
            f"{far_cells(cells)}. {WILD_REMEDY}"
        )


def of_the_winner(
    window: TableWindow, best: Best, facts: TaskFacts, model: Model, offer: str | None
) -> Iterator[str]:
    """`offer` is the command that tries richer features."""
    for other in facts["other_splits"]:
        if other["clearly_worse"]:
            yield _other_split(other, best, window)
    yield from of_far_test_cells(facts)
    if window.loss.value.classifies and separates(model, window.data.train):
        yield (
            f"Possible leak: the features separate the classes of {window.data.encoder.target!r} "
            "without a single error in training."
        )
    if is_no_better(best):
        remedy = f" Try richer features with {offer}." if offer else ""
        yield f"Caution: in validation it is not clearly better than a constant guess.{remedy}"


def is_no_better(best: Best) -> bool:
    loss, constant = best["val_loss"], best["baseline_val_loss"]
    return loss is not None and constant is not None and loss + (best["val_se"] or 0) >= constant


def _other_split(other: OtherSplit, best: Best, window: TableWindow) -> str:
    """For a split under which the winner is clearly worse."""
    name, data = quoted(other["column"]), window.setting.data
    if other["kind"] == "time":
        ours, theirs = "rows from the same period", f"rows with a later {name}"
        keys = [f"data.time={other['column']}", *(["data.fold=null"] if data.fold else [])]
        if window.data.train.ties.kind == "time":
            keys = ["validation=kfold"]
    else:
        ours, theirs = f"rows whose {name} training has seen", f"a new {name}"
        keys = [f"data.group={other['column']}"]
        if data.time not in ("auto", "none"):
            keys.append("data.time=none")
    return (
        f"Caution: the validation loss is {number(best['val_loss'], 4)} for {ours}, but "
        f"{number(other['val_loss'], 4)} for {theirs}, against "
        f"{number(other['baseline_val_loss'], 4)} there for predicting "
        f"{window.loss.value.baseline}. If you will predict such rows, run again with "
        f"{command_line(*keys)}."
    )
