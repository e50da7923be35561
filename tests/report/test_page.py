import re
import shutil
import subprocess
import sys
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from pipeline import api
from pipeline.errors import UserError
from pipeline.report import page
from pipeline.report.render import export
from pipeline.results.record import read_record
from tests.report.reading import figure_names, figure_texts, page_text
from tests.report.test_figures import draw
from tests.tracking.readback import embedded

EVERYWHERE = "residuals", "classes"
OVERVIEW = [
    "zoom",
    "stability",
    "convergence",
    "step_size",
    "objectives",
    "weights",
    "starts",
    "residuals",
]


def as_shown(text):
    return " ".join(text.replace("`", "").split())


def test_the_page_leads_with_the_verdict_and_each_figure_has_its_files(overview):
    path, summary = overview.folder / "report.html", overview.summary
    text = page_text(path)
    before_figures = text[: text.index("The zoom on λ")]
    in_detail = text.rpartition("The winner in detail")[2].partition("The best trials")[0]
    for key in ("description", "verdict"):
        assert as_shown(summary[key]) in before_figures
    for part in (*summary["details"], *map(summary.get, ("formula", "scikit_learn", "command"))):
        assert as_shown(part) in in_detail
    assert figure_names(path) == OVERVIEW
    for name in OVERVIEW:
        assert figure_texts(overview, name)
        assert len(pd.read_csv(overview.folder / f"tables/{name}.csv"))
    assert len(pd.read_csv(overview.folder / "tables/trials.csv")) == len(overview.trials)
    best = pd.read_csv(overview.folder / "tables/best_trials.csv")
    assert best["trial"].iloc[0] == summary["best"]["trial"]
    assert not list(overview.folder.rglob(".*.*")), "no scratch file is left"


def test_the_record_alone_gives_the_same_page_again(overview, tmp_path):
    for file in [*overview.folder.glob("*.parquet"), *overview.folder.glob("*.json")]:
        shutil.copy(file, tmp_path)
    again = page.build(read_record(tmp_path))
    assert again.read_bytes() == (overview.folder / "report.html").read_bytes()


@pytest.mark.parametrize(
    ("overrides", "figures"),
    [
        ("eta=0.1 lambda=0", "convergence weights"),
        ("eta=10,1e300 lambda=0,1 zoom=none", "stability convergence step_size"),
        ("data=line eta=1e300 lambda=1", "convergence"),
        ("validation=none eta=0.1,0.2 lambda=0,0.1,1", "stability convergence step_size"),
        ("eta=1/L lambda=2*lambda_max penalty=l1 validation=holdout", "convergence weights"),
        (
            "eta=1e-3..1:50 lambda=1e-4..10:100 zoom=none epochs=50",
            "zoom stability convergence step_size weights",
        ),
        (
            "data=synthetic data.source.features=2000 data.source.rows=50 eta=1/L lambda=0.1,1,10 "
            "epochs=50",
            "zoom convergence recovery weights",
        ),
        (
            "data=diabetes,breast_cancer eta=1/L lambda=1",
            "convergence weights convergence-2 weights-2",
        ),
        ("solver=exact", "zoom weights"),
        ("data=line solver=exact", "zoom recovery weights"),
        ("solver=gd,exact eta=1/L", "zoom convergence weights"),
        ("penalty=l1", "zoom convergence step_size path weights"),
        ("penalty=none", "convergence step_size weights"),
    ],
    ids=[
        *("one trial", "all diverged", "overflow", "no validation", "no weights"),
        *("5000 trials", "2000 features", "two data sets"),
        *("exact", "exact line", "exact and one eta", "lasso", "no penalty"),
    ],
)
def test_an_extreme_sweep_gets_the_figures_that_it_has_the_data_for(run, overrides, figures):
    record = run(overrides)
    with warnings.catch_warnings(action="error"):
        path = page.build(record)
    assert [
        name for name in figure_names(path) if not name.startswith(EVERYWHERE)
    ] == figures.split()
    assert path.stat().st_size < 2e6
    assert not {"nan", "inf", "None"} & {word.strip(".,()") for word in page_text(path).split()}
    for name in figures.split():
        assert len(figure_texts(record, name)) < 100, "labels stay few enough to read"


def test_the_card_of_eta_says_how_the_best_step_size_ended(run):
    record = run("solver=sgd")
    step, text = record.summary["best_eta"], page_text(page.build(record))
    assert record.summary["best"]["eta"] is None and step["outcome"] != "converged"
    assert f"step size η{step['eta']:.3g}does not converge in {step['epochs']:,} epochs" in text
    exact = page_text(page.build(run("solver=exact lambda=1")))
    assert "penalty λ1" in exact and "step size η" not in exact


def test_the_best_eta_is_one_number_wherever_it_is_named(tmp_path):
    record = api.run("data=breast_cancer", "solver=gd,momentum", output_dir=tmp_path)
    trials, text = record.trials, page_text(record.folder / "report.html")
    raced = trials[(trials["lambda"] == record.best["lambda"]) & trials["eta"].notna()]
    eta = raced.query("outcome == 'converged'").nsmallest(1, "gradients")["eta"].item()
    said = {
        "card": re.search(r"best step size η([\d.]+)", text),
        "verdict": re.search(r"best step size is η = ([\d.]+)", record.verdict),
    }
    for name in ("convergence", "step_size", "methods"):
        said[name] = re.search(r"best step size is η = ([\d.]+)", draw(record, name).caption)
    assert {name: found and float(found[1]) for name, found in said.items()} == dict.fromkeys(
        said, eta
    )
    assert embedded(tmp_path).get_run(record.logged.run_id).data.metrics["best_eta"] == eta


def test_separated_classes_without_an_optimum_get_a_page(run):
    X = np.random.default_rng(0).normal(size=(80, 2))
    path = page.build(run("penalty=none solver=exact", data=X, y=X[:, 0] > 0))
    assert "no optimum exists" in page_text(path) and not figure_names(path)


def test_each_data_set_has_its_own_reason_to_stop(run):
    record = run("data=diabetes,line solver=exact")
    first, second = (window["stop_reason"] for window in record.summary["zoom"]["windows"])
    text = page_text(page.build(record))
    assert first != second
    for reason in (first, second):
        assert text.count(f"The rounds The zoom stopped because {reason}.") == 1


def test_users_text_stays_plain_text(run):
    names = ["<b>x</b>", "$x^$", "=1+1", "房屋面积", "_ціна", "bell\a"]
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, len(names))), columns=names)
    table["<i>y</i>"] = table @ np.arange(len(names), 0, -1) + np.sin(np.arange(60))
    record = run("eta=1/L lambda=0.01,0.1,1 lead=path", data=table, target="<i>y</i>")
    record = replace(record, summary=record.summary | {"description": "<script>alert(1)</script>"})
    with warnings.catch_warnings(action="error"):
        path = page.build(record)
    for markup in ("<b>x</b>", "<i>y</i>", "<script>alert(1)</script>"):
        assert markup in page_text(path) and markup not in path.read_text(encoding="utf-8")
    for name in ("weights", "path"):
        assert set(names[:-1]) <= set(figure_texts(record, name))
    assert "'=1+1" in set(pd.read_csv(record.folder / "tables/weights.csv")["feature"])


def test_the_animation_moves(run):
    record = run("experiment=line_fit")
    assert "data:image/gif;base64," in page.build(record).read_text(encoding="utf-8")
    with Image.open(record.folder / "figures/animation.gif") as gif:
        assert gif.n_frames > 20


def test_plotting_is_imported_late_and_left_as_it_was_found(run):
    script = """
import sys, pathlib
from pipeline.report import page
from pipeline.results.record import read_record
assert not {"matplotlib", "seaborn"} & set(sys.modules)
page.prepare()
record = read_record(pathlib.Path(sys.argv[1]))
plain = page.build(record).read_bytes()

import matplotlib, matplotlib.pyplot as plt
matplotlib.use("pdf")
plt.style.use("dark_background")
mine, before = plt.figure(), dict(matplotlib.rcParams)
assert page.build(record).read_bytes() == plain
assert dict(matplotlib.rcParams) == before and matplotlib.get_backend() == "pdf"
assert plt.get_fignums() == [mine.number] and not mine.axes
"""
    record = run("eta=0.1 lambda=1 init=zeros,normal")
    done = subprocess.run([sys.executable, "-c", script, record.folder], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_a_figure_exports_in_other_formats(overview, tmp_path):
    export(overview, "weights", tmp_path / "weights.pdf")
    assert (tmp_path / "weights.pdf").read_bytes().startswith(b"%PDF")
    with pytest.raises(UserError, match="Did you mean 'weights'"):
        export(overview, "wieghts", tmp_path / "weights.png")
    with pytest.raises(UserError, match="lacks the data"):
        export(overview, "recovery", tmp_path / "recovery.png")


def test_rough_fits_are_not_counted_as_unfinished(run):
    results = run("data=breast_cancer solver=exact")
    rough = (results.trials["outcome"] == "unfinished").sum()
    page = results.report().read_text("utf-8")
    assert rough and f"{rough} fitted only far enough to score" in page
    assert f"{rough} unfinished" not in page


def test_a_sweep_of_python_objects_is_repeated_by_a_line_of_python(run):
    def train(eta):
        return {"val_loss": (eta - 0.1) ** 2}

    results = run("eta=0.01,0.1", train=train)
    line = f"api.rerun({results.name!r}, train=…)"
    assert f"Repeat it{line}" in page_text(page.build(read_record(results.folder)))
    assert api.rerun(results.folder, train=train).comparison.identical
