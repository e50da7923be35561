"""Objects that a call from Python passes in place of names."""

import numpy as np
import pytest

from pipeline import api
from pipeline.config.digest import Digest
from pipeline.core.losses.huber import Huber
from pipeline.core.penalties.l2 import L2
from pipeline.core.solvers.momentum import Momentum

QUIET = {"tracking": "none", "report": False, "eta": 0.05, "lam": 0.1, "epochs": 30}


def test_a_part_that_can_be_built_again_is_stored_like_its_yaml(tmp_path):
    keys = QUIET | {"output_dir": tmp_path}
    passed = api.run(loss=Huber(20.0), solver=[Momentum(beta=0.5), "gd"], **keys)
    typed = api.run(
        "loss=huber", "loss.delta=20.0", "solver=gd,momentum", "solver.beta=0.5", **keys
    )
    assert passed.trials["solver"].tolist() == ["gd", "Momentum"]
    assert passed.trials["val_loss"].tolist() == typed.trials["val_loss"].tolist()
    assert api.rerun(passed.folder).comparison.identical


def test_a_part_of_a_notebook_is_passed_again(tmp_path):
    class Double(L2):
        curvature = 4.0

        def value(self, w):
            return 2 * w * w

        def derivative(self, w):
            return 4 * w

    keys = QUIET | {"output_dir": tmp_path}
    doubled, plain = api.run(penalty=Double(), **keys), api.run(**keys | {"lam": 0.2})
    assert doubled.best["val_loss"] == pytest.approx(plain.best["val_loss"], rel=1e-9)
    with pytest.raises(api.UserError, match="Give it again, as `penalty=`"):
        api.rerun(doubled.folder)
    assert api.rerun(doubled.folder, penalty=Double()).comparison.identical
    extended = api.extend(doubled.folder, lam=0.3, penalty=Double())
    assert extended.trials["lambda"].tolist() == [0.1, 0.3]


def test_a_class_in_place_of_an_object_and_a_key_of_another_task_are_refused(tmp_path):
    with pytest.raises(api.UserError, match=r"write Huber\(\)"):
        api.run(loss=Huber, output_dir=tmp_path)
    with pytest.raises(api.UserError, match=r"args\.width does not apply here"):
        api.run(args__width=3, output_dir=tmp_path)


CELL = """
calls, WIDTH, X = 0, 3, np.ones(4)
def helper(w): return w * WIDTH
def loss(w):
    global calls
    calls += 1
    return sum(helper(x) for x in X) + w
"""


def digest_of_cell(source, calls=0):
    notebook = {"__name__": "__main__", "np": np}
    exec(source, notebook)
    for _ in range(calls):
        notebook["loss"](1.0)
    return Digest(notebook["loss"]).text


def test_a_digest_follows_what_a_function_computes_and_not_where_or_how_often():
    first = digest_of_cell(CELL)
    assert digest_of_cell("\n\n# moved\n" + CELL, calls=2) == first
    edits = [("0, 3", "0, 4"), ("np.ones", "np.zeros"), ("w * WIDTH", "w / WIDTH"), ("+ w", "- w")]
    assert len({first, *(digest_of_cell(CELL.replace(*edit)) for edit in edits)}) == 5


def test_the_files_that_a_notebooks_function_uses_are_in_the_fingerprint(tmp_path, monkeypatch):
    (tmp_path / "my_bowls.py").write_text("def bowl(w):\n    return w @ w, 2 * w\n")
    monkeypatch.syspath_prepend(tmp_path)
    notebook = {"__name__": "__main__"}
    exec("import numpy, my_bowls\ndef f(w): return my_bowls.bowl(numpy.array(w))", notebook)
    keys = QUIET | {"output_dir": tmp_path, "function": notebook["f"], "start": [1.0]}
    files = api.run(**keys).manifest["own_code"]
    assert [file["module"] for file in files] == ["function=<f>", "my_bowls"]


def test_two_objects_of_one_class_are_told_apart(tmp_path):
    results = api.run(solver=[Momentum(beta=0.0), Momentum(beta=0.6)], output_dir=tmp_path, **QUIET)
    assert [name[-9:] for name in results.trials["solver"]] == ["beta=0.0)", "beta=0.6)"]
    assert "beta=0.0)" in results.verdict and "beta=0.6)" in results.summary["command"]
