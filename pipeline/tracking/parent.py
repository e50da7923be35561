"""A sweep as its parent run."""

import re
import textwrap

from pipeline.results.schema import Manifest, Summary, TestScores
from pipeline.tracking.address import mask_passwords
from pipeline.tracking.stores.store import (
    NAME_LIMIT,
    NOTE_TAG,
    TAG_LIMIT,
    Run,
    storable,
    valid_text,
)
from pipeline.tracking.trials import Translator

# Characters that could start markup, raw HTML, an emoji code or a list.
_MARKUP = re.compile(r"[\\`*_{}\[\]<>#|~&$]|:(?=\S)|^[^\w\s]|(?<=\d)[.)](?= )")


def title(manifest: Manifest) -> str:
    """The folder's name with its date last, since the UI cuts off the end."""
    name = re.sub(r"^\d{4}-([\d-]{5})_(\d\d)(\d\d)(\d\d)_(.+)", r"\5 \1 \2:\3:\4", manifest["name"])
    return valid_text(name, NAME_LIMIT)


def opening(manifest: Manifest, translator: Translator, run_id: str | None) -> Run:
    """What is known before the first trial."""
    git, version = manifest.get("git"), {}
    if git:
        version = {
            "mlflow.source.git.commit": git["commit"],
            "git_dirty": str(git["dirty"]).lower(),
        }
    return Run(
        id=run_id,
        proposed_id=manifest["id"],
        name=title(manifest),
        status="RUNNING",
        start=translator.start,
        tags={
            **translator.tags,
            "role": "sweep",
            "metric": translator.score,
            "command": valid_text(manifest["command"], TAG_LIMIT),
            "mlflow.source.name": "etasweep",
            "mlflow.source.type": "LOCAL",
            **version,
        },
        datasets=list(translator.datasets.values()),
    )


def closing(summary: Summary, translator: Translator, links: dict[str, str], loading: str) -> Run:
    """The verdict, and the winner's parameters and metrics.

    `links` go from text to target, and `loading` says how to load the model.
    """
    best = summary["best"]
    metrics = translator.metrics(best, tuple(TestScores.__annotations__)) if best else []
    metrics += [(f"trials/{name}", float(count), 0) for name, count in summary["outcomes"].items()]
    if (step := summary["best_eta"]) and step["eta"] and storable(step["eta"]):
        facts = summary["step_sizes"][0]
        low, high = facts["good"] or (None, None)
        etas = {"best_eta": step["eta"], "good_eta_from": low, "good_eta_to": high}
        etas["diverging_eta"] = facts["diverges_at"]
        metrics += [(name, eta, 0) for name, eta in etas.items() if eta and storable(eta)]
    tags = {
        "verdict": valid_text(summary["verdict"], TAG_LIMIT),
        NOTE_TAG: _note(summary, links, loading),
    }
    if best:
        tags["best_trial"] = str(best["trial"])
        if best["score"] is None:  # without validation, the objective ranks the trials
            tags["metric"] = "final_objective"
    return Run(
        status="FINISHED",
        start=translator.start,
        params=translator.params(best or {}),
        tags=tags,
        metrics=metrics,
    )


def _note(summary: Summary, links: dict[str, str], loading: str) -> str:
    description = mask_passwords(" ".join((summary["description"] or "").split()))
    lines = [*summary["verdict"].splitlines(), description]
    blocks = [
        " · ".join(f"[{text}]({target})" for text, target in links.items()),
        *(_plain(line) for line in lines if line),
        textwrap.indent("\n".join(summary["command"].splitlines()), "    "),
        loading,
    ]
    return valid_text("\n\n".join(blocks), TAG_LIMIT)


def _plain(line: str) -> str:
    """Markdown that shows as this text. The UI's renderer honours few backslash escapes."""
    return _MARKUP.sub(lambda match: f"&#{ord(match[0])};", valid_text(line, TAG_LIMIT).strip())
