"""What the verdict says of `data.expand`."""

from collections.abc import Iterator, Sequence

from pipeline.data.expansion.terms import Cycle, Expansion, Log, Spline
from pipeline.data.spec import spelt
from pipeline.data.wording import count, note, number
from pipeline.results.schema import Attempt
from pipeline.sweep.concluding.evidence import Evidence
from pipeline.sweep.table.expanding import chosen
from pipeline.sweep.table.window import TableWindow

_NOTES = {
    Log: "Took the logarithm of {columns}: {names}.",
    Cycle: "Added the calendar of {columns}: {names}.",
    Spline: "Added splines to {columns}: {names}.",
}


def notes(expansion: Expansion) -> Iterator[str]:
    for kind, template in _NOTES.items():
        terms = (term for term in expansion.terms if isinstance(term, kind))
        yield from note(template, [*dict.fromkeys(expansion.encoded[t.inputs[0]] for t in terms)])
    if pairs := sum(len(term.inputs) > 1 for term in expansion.terms):
        yield f"Added {count(pairs, 'product')} of the strongest features."


def offer(evidence: Evidence, windows: Sequence[TableWindow], tried: list[Attempt]) -> str | None:
    """The command that tries richer features, unless the sweep has tried some."""
    if tried or not windows[0].validated or any(w.setting.data.expand for w in windows):
        return None
    return evidence.commands.extend("data.expand=auto")


def remarks(window: TableWindow, tried: list[Attempt]) -> Iterator[str]:
    used = window.workload.expander.whole.kinds
    if idle := tuple(kind for kind in window.setting.data.expand if kind not in used):
        yield f"No column suits data.expand={spelt(idle)}, so that changes nothing."
    if tried and (last := chosen(tried))["expand"]:
        yield (
            f"With data.expand={spelt(window.setting.data.expand)} the validation "
            f"{_measure(window)} went from {_score(window, tried[0])} to {_score(window, last)}."
        )
    elif tried:
        yield "No expansion of the columns did clearly better, so they stay as they are."
    if large := tuple(each["expand"][-1] for each in tried if each["outcome"] == "too_large"):
        yield f"The table is too large to try {' or '.join(large)}."


def details(window: TableWindow, tried: list[Attempt]) -> Iterator[str]:
    for each in tried[1:]:
        if each["score"] is not None:
            error = each["gain_se"]
            yield (
                f"With data.expand={spelt(each['expand'])} the validation {_measure(window)} is "
                f"{_score(window, each)} at λ = {number(each['lambda'])}"
                + (f", and its change has a standard error of {number(error)}" if error else "")
                + f": {each['expand'][-1]} was {each['outcome']}."
            )


def _measure(window: TableWindow) -> str:
    return window.setting.metric or "loss"


def _score(window: TableWindow, attempt: Attempt) -> str:
    score = attempt["score"]
    return number(-score if score and window.setting.metric else score, 4)
