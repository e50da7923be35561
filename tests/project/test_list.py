"""Tags, `etasweep list` and `api.sweeps`."""

import shutil
from contextlib import chdir
from pathlib import Path

import pytest

from pipeline import api
from pipeline.errors import UserError
from pipeline.tracking.tags import is_free
from tests.end_to_end.command import in_process
from tests.tracking.readback import embedded, runs_of

ODD = "it's, ${oc.env:HOME} <b>1e3</b> [é]"
QUICK = ("eta=0.1", "epochs=20", "report=false")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("project")
    (home / "houses.csv").write_text("x,y\n" + "".join(f"{i % 7},{i}\n" for i in range(40)))
    for words in (
        ["name=a", "lambda=1", "tags.team=vision", f"tags.My-note={ODD}", "tags.v=1.10"],
        ["name=b", "lambda=0.1,1", "solver=gd,adam", "tags.team=speech", "tracking=none"],
        ["name=c", "lambda=1", "data=breast_cancer", "metric=roc_auc", "tracking=none"],
        ["name=d", "lambda=1", "data.path=houses.csv", "data.target=y", "tracking=none"],
    ):
        in_process(home, "run", *QUICK, *words)
    return home


def test_tags_reach_the_record_and_every_run_as_they_were_typed(home):
    sweep = api.load("a", output_dir=home / "outputs")
    tags = {"team": "vision", "My-note": ODD, "v": "1.10"}
    assert sweep.manifest["tags"] == tags
    client = embedded(home / "outputs")
    runs = runs_of(client, sweep, "sweep") + runs_of(client, sweep, "trial")
    assert len(client.search_runs(["1"], "tags.team = 'vision'")) == len(runs) == 2
    for run in runs:
        assert {key: value for key, value in run.data.tags.items() if is_free(key)} == tags
    assert not any("tags" in key for key in sweep.manifest["constants"])


def test_tags_from_python_are_kept_by_a_rerun_and_an_extension_which_may_change_them(run):
    first = run("eta=0.1 lambda=1 epochs=5", tags={"team": ODD, "n": 3}, tags__old=True)
    assert first.manifest["tags"] == {"team": ODD, "n": "3", "old": "True"}
    again = api.rerun(first.folder, tags={"n": 4, "old": None})
    assert again.comparison.identical and again.manifest["tags"] == {"team": ODD, "n": "4"}
    more = api.extend(again.folder, "lambda=2", "tags.why=a,b")
    assert more.manifest["tags"] == {"team": ODD, "n": "4", "why": "a,b"}


@pytest.mark.parametrize("word", ["tags.role=x", "tags.a.b=x", "tags.mlflow.user=x", "tags=x"])
def test_a_tag_that_would_disturb_mlflow_is_refused_before_any_work(tmp_path, word):
    assert "tag" in in_process(tmp_path, "run", word, status=2).stderr
    assert not (tmp_path / "outputs").exists()


@pytest.mark.parametrize(
    ("words", "names"),
    [
        ("", "abcd"),
        ("tags.team=vision", "a"),
        ("tags.team=vision,speech", "ab"),
        ("tags.team=*", "ab"),
        ("tags.My-note=*é*", "a"),
        ("tags.v=1.1", ""),
        ("tags.absent=1", ""),
        ("solver=adam", "b"),
        ("solver=gd tags.team=speech", "b"),
        ("lambda=1e-1", "b"),
        ("solver.beta1=0.9", "b"),
        ("data=diabetes", "ab"),
        ("task=houses.csv", "d"),
        ("data.path=houses.csv", "d"),
        ("data.path=ouses.csv", ""),
        ("loss=logistic", "c"),
        ("metric=roc_auc", "c"),
        ("name=c", "c"),
        ("status=unfinished", ""),
    ],
)
def test_the_list_and_the_frame_filter_alike(home, words, names):
    lines = in_process(home, "list", *words.split()).stdout.splitlines()[1:]
    assert "".join(line.split()[0][-1] for line in lines) == names
    frame = api.sweeps(*words.split(), output_dir=home / "outputs")
    assert "".join(name[-1] for name in frame["name"]) == names


def test_they_show_the_task_solver_score_and_tags(home):
    with chdir(home):
        frame, auc = api.sweeps().set_index("name"), api.load("c")
        assert len(api.sweeps(solver=["adam", "sgd"], lam=0.1, tags={"team": "speech"})) == 1
    assert frame["task"].tolist() == ["diabetes", "diabetes", "breast_cancer", "houses.csv"]
    assert frame["solver"].tolist() == ["gd", "gd, adam", "gd", "gd"]
    assert frame["tags.team"].dropna().tolist() == ["vision", "speech"]
    assert frame["created"].is_monotonic_increasing
    row = frame.loc[auc.name]
    assert (row["metric"], row["score"]) == ("roc_auc", -auc.best["score"])
    assert row["test_score"] == pytest.approx(auc.best["test_auc"])
    lines = in_process(home, "list").stdout.splitlines()
    assert "gd, adam" in lines[2] and lines[2].endswith("team=speech")
    assert "breast_cancer" in lines[3] and f"roc_auc {row['score']:.3f}"[:12] in lines[3]


def test_a_mistyped_filter_is_refused(home):
    assert "'solver'" in in_process(home, "list", "solvr=gd", status=2).stderr
    with pytest.raises(UserError, match=r"tags\.NAME"):
        api.sweeps(team="vision")


def test_sweeps_of_every_format_are_listed(tmp_path):
    for folder in (Path(__file__).parents[1] / "results").glob("format_*"):
        shutil.copytree(folder, tmp_path / "sweeps" / folder.name)
    frame = api.sweeps(output_dir=tmp_path).set_index("name")
    assert frame["status"].pop("format_1_interrupted") == "unfinished"
    for name, row in frame.drop("format_1_interrupted").iterrows():
        sweep = api.load(name, output_dir=tmp_path)
        assert (row["trials"], row["lambda"]) == (len(sweep.trials), sweep.best["lambda"])
        assert row["task"] and row["solver"] and row["score"] > 0
