"""How close the weights come to a known truth."""

import numpy as np
import pandas as pd

from pipeline.data.wording import count, number
from pipeline.report import canvas, coefficients, views
from pipeline.report.plot import Plot
from pipeline.report.scales import fitting_axis, log_axis
from pipeline.report.text import sentences, span
from pipeline.results.record import Record


def plot(record: Record) -> Plot | None:
    window, data = views.lambda_panels(record)[0], record.data
    points = window.profile
    truth = pd.Series(data.get("truth"), dtype=float).reindex(data["features"], fill_value=0.0)
    if len(points) < 3 or not truth.any() or len(coefficients.spreads(record)) > len(truth):
        return None
    weights = coefficients.weights_of(record, points)
    table = pd.DataFrame(
        {
            "error": np.linalg.norm(weights - truth, axis=1) / np.linalg.norm(truth),
            "found": (weights.loc[:, truth != 0] != 0).sum(axis="columns"),
            "spurious": (weights.loc[:, truth == 0] != 0).sum(axis="columns"),
            "lambda": points["lambda"].to_numpy(),
        }
    )
    sparse = points["nonzeros"].nunique() > 1
    figure, axes = canvas.panels(1 + sparse, top=0.65 if sparse else 0.35)
    canvas.title(axes[0], window.label, "error of the weights")
    x = log_axis(axes[0].xaxis, table["lambda"], "penalty λ")
    y = fitting_axis(axes[0].yaxis, table["error"], "‖w − truth‖ / ‖truth‖")
    axes[0].plot(x(table["lambda"]), y(table["error"]), color=canvas.GREEN, marker="o", ms=3)
    best, real = table.loc[table["error"].idxmin()], int((truth != 0).sum())
    error = number(100 * best["error"], 2)
    parts = [
        f"The data were made from {count(real, 'non-zero weight')} among {len(truth):,}. The fit "
        f"is closest to them at λ = {number(best['lambda'])}, off by {error}%."
    ]
    if sparse:
        canvas.title(axes[1], "which features are in the model")
        log_axis(axes[1].xaxis, table["lambda"], "penalty λ")
        names = {"found": f"true features, of {real}", "spurious": "spurious features"}
        for index, (column, name) in enumerate(names.items()):
            style = canvas.series(index, label=name, marker="o", ms=3, lw=0.8)
            axes[1].plot(x(table["lambda"]), table[column], **style)
        axes[1].set_ylabel("non-zero weights")
        axes[1].locator_params(axis="y", integer=True)
        canvas.legend(figure)
        exact = table[(table["found"] == real) & (table["spurious"] == 0)]
        parts.append(
            f"It has exactly the true features at λ = {span(exact['lambda'])}."
            if len(exact)
            else "No λ that was tried gives exactly the true features."
        )
    return Plot("Recovery of the truth", sentences(*parts), figure, table.reset_index())
