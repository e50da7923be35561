"""The figures of a comparison. Only sweeps whose scores compete share a panel."""

from collections import defaultdict
from collections.abc import Sequence

import pandas as pd

from pipeline.data.wording import number
from pipeline.report import canvas, comparison, progress, views
from pipeline.report.comparison import Entry
from pipeline.report.plot import Plot
from pipeline.report.scales import fitting_axis, log_axis
from pipeline.report.text import listing, sentences, short
from pipeline.results import ranking


def plots(entries: Sequence[Entry]) -> dict[str, Plot]:
    found = {"scores": _scores(entries), "convergence": _convergence(entries)}
    return {name: plot for name, plot in found.items() if plot}


def _style(entry: Entry) -> canvas.Style:
    return canvas.series(entry.position, label=f"{entry.sweep}: {short(entry.record.name, 32)}")


def _scores(entries: Sequence[Entry]) -> Plot | None:
    groups = [
        group
        for group in comparison.rivals(entries)
        if any(entry.record.trials["lambda"].nunique() > 1 for entry in group)
    ]
    if not groups:
        return None
    width = canvas.NARROW if len(groups) == 1 else canvas.WIDTH
    figure, axes = canvas.panels(len(groups), columns=3, width=width, left=1.0)
    tables, scores = [], defaultdict(list)
    for group, ax in zip(groups, axes, strict=True):
        measure = group[0].measure
        table = pd.concat(
            views.lambda_panels(entry.record)[0].profile.assign(sweep=entry.letter)
            for entry in group
        ).dropna(subset="score")
        table["lambda_per_row"] = table["lambda"] / table["scale"]
        tables.append(table[["sweep", "trial", "lambda", "lambda_per_row", "score", "score_se"]])
        canvas.title(ax, group[0].subject, " and ".join(sorted(e.letter for e in group if e.part)))
        label = "λ, or λ/n under total" if (table["scale"] != 1).any() else "penalty λ"
        x = log_axis(ax.xaxis, table["lambda_per_row"], label, ticks=5)
        y = fitting_axis(ax.yaxis, measure.sign * table["score"], measure.name)
        for entry in group:
            points, style = table[table["sweep"] == entry.letter], _style(entry)
            ax.plot(x(points["lambda_per_row"]), y(measure.sign * points["score"]), **style)
            best, star = entry.winner, canvas.WINNER | {"mfc": style["color"]}
            ax.plot(x(best["lambda"] / best["scale"]), y(measure.sign * best["score"]), **star)
            scores[measure].append(f"{number(measure.sign * entry.score, 4)} ({entry.letter})")
    canvas.legend(figure)
    caption = sentences(
        *(f"The winners' {m.name} is {listing(own)}. {m.direction}" for m, own in scores.items()),
        "Scores in different panels are not comparable." if len(groups) > 1 else "",
    )
    return Plot("Validation scores", caption, figure, pd.concat(tables))


def _convergence(entries: Sequence[Entry]) -> Plot | None:
    """A sweep whose winner is exact is drawn by its best η."""
    steps = [(entry, best) for entry in entries if (best := entry.record.summary["best_eta"])]
    steps = [
        (entry, best)
        for entry, best in steps
        if best["trial"] in entry.record.curves["trial"].array
        and "relative_gap" in entry.record.curves
    ]
    if not steps:
        return None
    curves = pd.concat(
        ranking.rows_of(entry.record.curves, pd.DataFrame([best])).assign(
            trial=index, sweep=entry.letter
        )
        for index, (entry, best) in enumerate(steps)
    )
    figure, (ax,) = canvas.panels(top=0.25, right=3.0)
    progress.draw_gaps(ax, curves, dict(enumerate(_style(entry) for entry, _ in steps)))
    canvas.legend(ax)
    words = (views.step_words(e.record, e.record.summary["step_sizes"][0]) for e, _ in steps)
    caption = sentences(
        "The best η at each winner's λ, against the optimum of its own problem.",
        *(each.as_rival(entry.letter) for each, (entry, _) in zip(words, steps, strict=True)),
    )
    return Plot("Convergence", caption, figure, curves[["sweep", "epoch", "relative_gap"]])
