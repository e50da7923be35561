"""What the starts of one setting found. The verdict and the figure say it in these words."""

import pandas as pd

from pipeline.data.wording import number


def found_by(starts: pd.DataFrame, trials: pd.DataFrame) -> str:
    """`starts` are one window's rows of `starts.parquet`. The result follows "the 8 starts"."""
    rows = trials.loc[starts["trial"]]
    values, minima, lowest = (
        rows["final_objective"],
        starts["minimum"].max(),
        starts["lowest"].sum(),
    )
    others = {
        "diverged": rows["diverged"].sum(),
        "came to rest on a saddle": rows["saddle"].sum(),
    }
    others["did not converge"] = (starts["minimum"] == 0).sum() - sum(others.values())
    rest = "".join(f"; {size:,} {what}" for what, size in others.items() if size)
    if not minima and values.count():
        ends = " to ".join(dict.fromkeys(number(end, 4) for end in (values.min(), values.max())))
        rest = rest if others["did not converge"] < len(rows) else ""
        return f"end at {ends}, and none reached a minimum{rest}"
    if not minima:
        return "all diverged"
    reached = f"reached {minima:,} different minima"
    if minima == 1:
        reached = "reached one minimum" if rest else "all reached the same minimum"
    if not lowest:
        return f"{reached}{rest}, and an unfinished one is lower still"
    if lowest == (starts["minimum"] > 0).sum():
        return f"{reached}{', all equally low' if minima > 1 else ''}{rest}"
    return f"{reached}, and {lowest:,} found the lowest, {number(values.min(), 4)}{rest}"
