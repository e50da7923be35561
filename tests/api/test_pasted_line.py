"""The verdict's line of code, fitted on a file as pandas reads it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

pytestmark = pytest.mark.filterwarnings("error::FutureWarning", "error::DeprecationWarning")


def pasted(results):
    summary, scope = results.summary, {}
    exec(f"{summary['scikit_learn_imports']}\nmodel = {summary['scikit_learn']}", scope)
    return scope["model"]


@pytest.mark.parametrize(
    ("header", "levels", "keys", "is_theirs"),
    [
        ("a,b,y", ["u", "v", ""], "", True),
        ("a, b, y", [" 1", " 5", " 2"], "", True),
        ("a, b, y", [" u", " v", " w"], "", False),
        ("a, b, y", [" 1", " 5", " 2"], "data.drop=b", False),
        ("a,b ,y", ["u", "v", "w"], "", False),
        ('a,"b\n(kind)",y', ["u", "v", "w"], "", False),
        ('"a\n(cm)",b,y', ["u", "v", "w"], "", True),
        ("a,b,y", ["u", " u", "v"], "", False),
        ("a,b,y", ["u", "u ", "v"], "", False),
        ("a,b,y", ["u", "U", "v"], "", False),
        ("a,b,y", ["u", "?", ""], "", False),
        ("a,b,y", ["1%", "7%", "3%"], "", False),
    ],
)
def test_it_holds_however_the_file_is_spelt(run, tmp_path, header, levels, keys, is_theirs):
    lines = [f"{i % 7},{levels[i % 3]},{i % 7 + (i % 3) ** 2 + i % 5 / 4}" for i in range(42)]
    (file := tmp_path / "t.csv").write_text("\n".join([header, *lines]))
    results = run(f"solver=exact lambda=0.1 data.test_fraction=0 {keys}", data=file, target="y")
    rows = pd.read_csv(file)
    X, y = rows.iloc[:, :-1], rows.iloc[:, -1]
    assert_allclose(pasted(results).fit(X, y).predict(X), results.predict(file)["prediction"], 1e-4)
    assert results.summary["scikit_learn"].startswith("make_pipeline") == is_theirs


@pytest.mark.parametrize("keys", ["lambda=0.1", "penalty=l1 lambda=0.02", "penalty=none"])
def test_a_classifiers_line_gives_no_warning(run, keys):
    X = np.random.default_rng(0).standard_normal((60, 3))
    X, y = X[:, :2], X[:, 0] + 2 * X[:, 2] > 0
    results = run(f"solver=exact data.test_fraction=0 tol=1e-8 {keys}", data=X, y=y)
    found = pasted(results).fit(X, y).predict_proba(X)[:, 1]
    assert_allclose(found, results.predict(X)["probability"], atol=1e-4)
