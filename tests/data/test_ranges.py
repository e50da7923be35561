"""A prediction counts the cells that lie far outside the range of the training rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from pipeline import api
from pipeline.data.model import Model

EXACT = "solver=exact lambda=0 data.test_fraction=0"
X = np.c_[np.linspace(10.003, 10.996, 40), np.arange(40) % 5]
Y = X @ [2, 3] + np.sin(np.arange(40))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_far_cells_are_counted_and_used_as_they_are(run, form):
    results = api.load(run(EXACT, data=form(X), y=Y).folder)
    new = np.array([[9999, 1], [0, 2], [13.9, 16], [10.5, 0]])
    with pytest.warns(UserWarning) as said:
        found = results.predict(form(new))["prediction"]
    assert [str(line.message) for line in said] == [
        "Column 'x0': the model extrapolates to 2 cells far outside the training range of "
        "10 to 11, such as 9999."
    ]
    weights = np.linalg.lstsq(np.c_[X, np.ones(40)], Y)[0]
    assert_allclose(found, np.c_[new, np.ones(4)] @ weights, rtol=1e-6)


def test_a_refit_has_the_range_of_all_rows_and_an_older_model_has_none(run):
    rows = pd.DataFrame({"day": pd.date_range("2020", periods=40), "x": X[:, 1]})
    model = run("solver=exact lambda=0.1", data=rows, y=Y).fitted()
    new = pd.DataFrame({"day": ["2030-01-01"], "x": [1]})
    mean, (line,) = model.mean(new)
    assert line.endswith("range of 2020-01-01 to 2020-02-09, such as 2030-01-01.")
    older = Model.from_json({key: v for key, v in model.to_json().items() if key != "range"})
    assert older.mean(new) == (mean, [])
