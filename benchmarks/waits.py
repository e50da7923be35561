"""What users wait for, through each interface, beside the import that the usual tools need."""

import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.measure import ETASWEEP, Command, duration, row, side_by_side, table
from benchmarks.tables import regression

ROOT = Path(__file__).parents[1]


def waits():
    table("wait", "time (spread)", "times `import mlflow, seaborn`", "first call", "peak MB")
    imports = Command(sys.executable, "-c", "import mlflow, seaborn")
    (unit,) = side_by_side(imports)

    def show(name, call):
        (side,) = side_by_side(call, repeats=3)
        spread = (
            f"{duration(side.median)} ({duration(min(side.times))}–{duration(max(side.times))})"
        )
        row(
            name,
            spread,
            f"{side.median / unit.median:.2g}",
            duration(side.first),
            f"{side.peak:.0f}",
        )

    show("`import mlflow, seaborn`", imports)
    with tempfile.TemporaryDirectory() as home:

        def command(words):
            return Command(ETASWEEP, *words.split(), cwd=home)

        show(
            "`make sweep`",
            Command(
                "make", "sweep", f"ARGS=experiment=overview output_dir={home}/outputs", cwd=ROOT
            ),
        )
        show("`--help`", command("--help"))
        show("`list`", command("list"))
        sweep = next(Path(home).glob("outputs/sweeps/*"))
        for copy in (Path(home, "many/sweeps", str(number)) for number in range(1000)):
            copy.mkdir(parents=True)
            for name in ("manifest.json", "summary.json"):
                shutil.copy(sweep / name, copy)
        show("`list` of 1,000 sweeps", command("list output_dir=many"))
        show("a refused override", partial(command("run eta=-1"), status=2))
        for n, d in ((500, 10), (100_000, 100)):
            X, y = regression(n, d, correlation=0.5)
            frame = pd.DataFrame(X).add_prefix("x").assign(y=y)
            frame.to_csv(f"{home}/table.csv", index=False, float_format="%.7g")
            size = f"{n:,} × {d}"
            show(f"`run` on a CSV of {size}", command("run data.path=table.csv data.target=y"))
            show(f"`predict`, {size}", command("predict table.csv --out out.csv"))
