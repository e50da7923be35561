"""The figures of a comparison. Only sweeps whose scores compete share a panel."""

from collections.abc import Sequence

import pandas as pd

from pipeline.data.wording import count, number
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
    return canvas.series(entry.position, label=f"{entry.letter}: {short(entry.record.name, 32)}")


def _scores(entries: Sequence[Entry]) -> Plot | None:
    groups = comparison.rivals(entries)
    if not groups:
        return None
    figure, axes = canvas.panels(2 * len(groups), top=0.65 + 0.2 * ((len(entries) - 1) // 3))
    tables = []
    for group, curves, winners in zip(groups, axes[::2], axes[1::2], strict=True):
        table = pd.concat(
            views.lambda_panels(entry.record)[0].profile.assign(sweep=entry.letter)
            for entry in group
        )
        table["lambda_per_row"] = table["lambda"] / table["scale"]
        tables.append(table[["sweep", "trial", "lambda", "lambda_per_row", "score", "score_se"]])
        canvas.title(curves, str(group[0].record.data["name"]))
        x = log_axis(curves.xaxis, table["lambda_per_row"], "penalty λ, or λ/n under total")
        y = fitting_axis(curves.yaxis, table["score"], "validation score")
        for row, entry in enumerate(group):
            points, style = table[table["sweep"] == entry.letter], _style(entry)
            curves.plot(x(points["lambda_per_row"]), y(points["score"]), marker=".", **style)
            best = entry.winner
            star = canvas.WINNER | {"mfc": style["color"]}
            curves.plot(x(best["lambda"] / best["scale"]), y(best["score"]), **star)
            error = best["score_se"].fillna(0)
            winners.hlines(row, best["score"] - error, best["score"] + error, color=style["color"])
            winners.plot(best["score"], [row], **star)
        canvas.title(winners, "the winners")
        canvas.name_rows(winners, [entry.letter for entry in group])
        winners.set(xlabel="validation score ± 1 s.e.", ylabel="sweep")
        winners.locator_params(axis="x", nbins=5)
    ranked = [entry for group in groups for entry in group]
    canvas.legend(figure)
    scores = listing(f"{number(entry.score, 5)} ({entry.letter})" for entry in ranked)
    caption = sentences(
        f"Lower is better. The winners score {scores}.",
        "Scores in different rows of panels are not comparable." if len(groups) > 1 else "",
    )
    return Plot("Validation scores", caption, figure, pd.concat(tables))


def _convergence(entries: Sequence[Entry]) -> Plot | None:
    """A sweep whose winner is exact is drawn by its best η."""
    steps = [(entry, best) for entry in entries if (best := entry.record.summary["best_eta"])]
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
    endings = listing(
        f"{entry.letter} ended {best['outcome']} after {count(best['epochs'], 'epoch')}"
        for entry, best in steps
    )
    caption = f"The best η at each winner's λ, against the optimum of its own problem: {endings}."
    return Plot("Convergence", caption, figure, curves[["sweep", "epoch", "relative_gap"]])
