"""Trials of other data or other code never share a table, a ranking or a default."""

import json
import shutil
import sys
import uuid

import numpy as np
import pandas as pd
import pytest

from pipeline import api
from pipeline.cli import main
from pipeline.errors import UserError
from pipeline.report import comparison

ONE = "eta=0.01 lambda=0.1 epochs=5 zoom=none"
SOLVER = """
from pipeline.core.solvers import Solver
from {name}_constants import SHARE

class Own(Solver):
    def step(self, objective, schedule, state, epoch):
        state.weights = state.weights - 1 * SHARE * state.eta * objective.gradient(state.weights)
"""
LOSS = """
from pipeline.core.losses import Loss

class Own(Loss):
    def value(self, p, y): return 1 * (p - y) ** 2
    def derivative(self, p, y): return 1 * 2 * (p - y)
"""


class Impatient(api.Observer):
    def progress(self, round, done, total):
        if done:
            raise KeyboardInterrupt


class Warned(api.Observer):
    said = ""

    def warn(self, message):
        self.said += message


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, i = np.random.default_rng(0), np.arange(60)
    table = pd.DataFrame({"a": rng.normal(size=60), "b": rng.normal(size=60), "k": 1 + i % 5})
    table.assign(y=np.exp(2 + table["a"] / 2) + rng.random(60)).to_csv("t.csv", index=False)
    return tmp_path / "t.csv"


@pytest.fixture
def sweep(run, file):
    return lambda keys="", **more: run(f"{ONE} {keys}", data=file, target="y", **more)


@pytest.fixture
def own(tmp_path):
    """Writes a part as the option `own`, and returns its file."""

    def own(group, text):
        name = f"own_{uuid.uuid4().hex}"
        (tmp_path / group).mkdir(exist_ok=True)
        (tmp_path / group / "own.yaml").write_text(f"_target_: {name}.Own")
        (tmp_path / f"{name}_constants.py").write_text("SHARE = 1 * 0.5")
        (tmp_path / f"{name}.py").write_text(text.format(name=name))
        return tmp_path / f"{name}.py"

    return own


def edit(file, column="k"):
    table = pd.read_csv(file, dtype=str)
    table.loc[[10, 11], column] = table.loc[[11, 10], column].to_numpy()
    table.to_csv(file, index=False)


def double(code):
    """Edits a file, and forgets its modules as a new process would."""
    code.write_text(code.read_text().replace("1 * ", "2.0 * "))
    for name in [name for name in sys.modules if name.startswith("own_")]:
        del sys.modules[name]


def as_format_2(folder):
    manifest = json.loads((folder / "manifest.json").read_text()) | {"format_version": 2}
    del manifest["own_code"], manifest["reproduced"], manifest["datasets"][0]["digests"]
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return api.load(folder)


def verdict(*records):
    return " ".join(comparison.verdict(comparison.entries(records)))


@pytest.mark.parametrize(
    ("keys", "column", "named"),
    [
        ("data.fold=k", "k", "folds"),
        ("data.group=k validation.folds=3", "k", "groups"),
        ("data.weight=k", "k", "weights"),
        ("data.exposure=k loss=poisson", "k", "exposure"),
        ("data.time=k data.drop=[k]", "k", "rows or their split"),
        ("data.drop=[b],[a]", "b", "rows"),
    ],
)
def test_an_edit_that_decides_a_score_is_named_by_every_command(sweep, file, keys, column, named):
    keys += " data.test_fraction=0"
    finished = sweep(keys)
    with pytest.raises(KeyboardInterrupt):
        sweep(f"{keys} name=cut", observer=Impatient())
    edit(file, column)
    for go_on in (lambda: api.extend(finished.folder, lam=2), lambda: api.resume("cut")):
        with pytest.raises(UserError, match=rf"t\.csv differs in its {named}\."):
            go_on()
    again = api.rerun(finished.folder)
    assert not again.trials["score"].equals(finished.trials["score"])
    assert not again.comparison.reproduced and f"in its {named}." in str(again.comparison)


@pytest.mark.parametrize("keys", ["data.fold=k", "data.group=k validation=holdout"])
def test_a_sweep_of_format_2_is_held_to_the_folds_that_it_stored(sweep, file, keys):
    pd.read_csv(file, dtype=str).assign(k=np.arange(60) % 12).to_csv(file, index=False)
    old = as_format_2(sweep(f"{keys} data.test_fraction=0").folder)
    assert len(api.extend(old.folder, lam=2).trials) == 2
    pd.read_csv(file, dtype=str).assign(k=np.arange(60) // 5).to_csv(file, index=False)
    with pytest.raises(UserError, match="differs in its folds"):
        api.extend(old.folder, lam=2)


@pytest.mark.parametrize("suffix", ["", "_constants"])
def test_trials_of_two_versions_of_a_solver_never_meet(sweep, own, tmp_path, suffix):
    code = own("solver", SOLVER)
    old = sweep("solver=own", config_dir=tmp_path)
    with pytest.raises(KeyboardInterrupt):
        sweep("solver=own name=cut", config_dir=tmp_path, observer=Impatient())
    api.extend(old.folder, lam=2, observer=(warned := Warned()))
    assert not warned.said
    double(edited := code.with_stem(code.stem + suffix))
    with pytest.raises(UserError, match=f"{edited.name} changed"):
        api.resume("cut")
    new = api.extend(old.folder, lam=2, observer=warned)
    assert f"{edited} changed" in warned.said
    assert new.trials["score"].tolist() == pytest.approx(sweep("lambda=0.1,2").trials["score"])
    assert f"Cause: {edited} is not the version" in str(api.rerun(old.folder).comparison)
    assert "has the best" in verdict(old, new)


def test_a_sweep_that_ran_a_stale_import_is_not_taken_for_the_edited_file(sweep, own, tmp_path):
    code = own("solver", SOLVER)
    sweep("solver=own", config_dir=tmp_path)
    code.write_text(code.read_text().replace("1 * ", "2.0 * "))
    stale = sweep("solver=own", config_dir=tmp_path)
    del sys.modules[code.stem]
    assert api.extend(stale.folder, lam=2, observer=Warned()).trials["score"][0] == pytest.approx(
        sweep().best["score"]
    )


def test_format_2_tells_no_version_of_own_code_so_its_trials_run_again(sweep, own, tmp_path):
    code = own("solver", SOLVER)
    old = as_format_2(sweep("solver=own", config_dir=tmp_path).folder)
    double(code)
    assert api.extend(old.folder, lam=2, observer=Warned()).trials["score"][0] == pytest.approx(
        sweep().best["score"]
    )


def test_a_rerun_elsewhere_names_the_files_that_it_used(sweep, own, file, tmp_path, monkeypatch):
    code = own("solver", SOLVER)
    original = sweep("solver=own", config_dir=tmp_path)
    (hers := tmp_path / "hers").mkdir()
    double(hers / shutil.copy(code, hers))
    monkeypatch.chdir(hers)
    said = str(api.rerun(original.folder).comparison)
    assert "bit for bit" in said and f"{original.name}. It used {file}, {code}, " in said


@pytest.mark.parametrize("keys", ["data.weight=k", "data.exposure=k loss=poisson"])
def test_other_weights_are_not_ranked_but_other_columns_are(sweep, file, keys):
    keys += " data.test_fraction=0"
    first, fewer = sweep(keys), sweep(f"{keys} data.drop=[b]")
    edit(file)
    second = sweep(keys)
    assert "has the best" in verdict(first, fewer)
    assert verdict(first, second).endswith(("in their weights.", "in their exposure."))
    if "weight" in keys:
        assert "not comparable" in verdict(as_format_2(first.folder), second)
        assert "has the best" in verdict(api.load(first.folder), fewer)
    else:
        assert "has the best" in verdict(first, sweep("loss=poisson data.test_fraction=0"))


def test_two_versions_of_a_loss_are_not_ranked(sweep, own, tmp_path):
    code = own("loss", LOSS)
    first = sweep("loss=own", config_dir=tmp_path)
    double(code)
    assert verdict(first, sweep("loss=own", config_dir=tmp_path)).endswith("in their loss.")


@pytest.mark.parametrize("interrupted", [False, True])
def test_a_rerun_that_differs_is_marked_and_is_no_default(sweep, file, capsys, interrupted):
    original = sweep()
    pd.read_csv(file).eval("y = -y").to_csv(file, index=False)
    if interrupted:
        with pytest.raises(KeyboardInterrupt):
            api.rerun(observer=Impatient())
    assert main(["resume" if interrupted else "rerun"]) == (0 if interrupted else 1)
    assert "Not reproduced" in capsys.readouterr().out
    assert api.load().name == original.name
    assert main(["predict", "t.csv", "--out", "p.csv"]) == 0
    assert f"with the sweep {original.name}." in capsys.readouterr().err
    np.testing.assert_allclose(pd.read_csv("p.csv"), original.predict(file))
    main(["list"])
    marked = ["did not reproduce" in line for line in capsys.readouterr().out.splitlines()]
    assert marked == [False, False, True]
    shutil.rmtree(original.folder)
    with pytest.raises(UserError, match=r"Name a sweep.*did not reproduce"):
        api.load()


def test_predictions_overwrite_nothing_that_a_sweep_needs(sweep, file, tmp_path, capsys):
    test, new = (tmp_path / shutil.copy(file, name) for name in ("test.csv", "new.csv"))
    other, used = sweep(), sweep("data.test_path=test.csv")
    (link := tmp_path / "link.csv").hardlink_to(file)
    for out in (file, link, test, new, used.folder / "model.json", other.folder / "summary.json"):
        before = out.read_bytes()
        assert main(["predict", "new.csv", "--out", str(out)]) == 2
        assert "would overwrite" in capsys.readouterr().err and out.read_bytes() == before
    assert [main(["predict", "new.csv", "--out", "p.csv"]) for _ in range(2)] == [0, 0]
