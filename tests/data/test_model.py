"""Predictions on new rows, and the CSV that holds them."""

import csv
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit

from pipeline.data.export import write_csv
from pipeline.data.model import Model
from pipeline.errors import UserError

TRAIN = "size,city,y\n1,Lyon,{}\n2,Oslo,{}\n3,Lyon,{}\n"


def stored(data, weights, intercept=0.0, link="identity"):
    """A model that fills gaps with 7, after a trip through JSON."""
    weights = np.array(weights, dtype=float)
    model = Model(data.encoder, weights, intercept, np.full(len(weights), 7.0), link)
    again = Model.from_json(json.loads(json.dumps(model.to_json(), allow_nan=False)))
    assert again.encoder == data.encoder
    return again


def test_columns_match_by_name_and_gaps_and_new_levels_are_no_error(loaded, write):
    model = stored(loaded(TRAIN.format(1, 2, 4), missing=("-1",)), [2, 10, 20], 0.5)
    new = write("extra;CITY;size\na; oslo;1,5\nb;Rome;2\nc;Lyon;-1\nd;;?\n", "new.csv")
    with pytest.warns(UserWarning, match="Column '(size|city)'"):
        assert model.predict(new).to_dict("list") == {"prediction": [23.5, 4.5, 24.5, 14.5]}
    frame = pd.DataFrame({"city": ["Oslo"], "size": [1.5]}, index=["mine"])
    assert model.predict(frame).to_dict() == {"prediction": {"mine": 23.5}}
    with pytest.raises(UserError, match=r"lacks: 'size'.*Did you mean 'sizes'"):
        model.predict(write("city,sizes\nOslo,1\n", "new.csv"))
    with pytest.raises(UserError, match=r"'size', row 2 .*'big'"):
        model.predict(write("city,size\nOslo,big\n", "new.csv"))


@pytest.mark.parametrize(("no", "yes"), [("No", "Yes"), (-1, 1), (0, 1), (2.5, 4)])
def test_logistic_labels_come_back_in_the_users_spelling(loaded, no, yes):
    model = stored(loaded(TRAIN.format(yes, no, yes)), [1, 0, 0], -2, link="logit")
    found = model.predict(pd.DataFrame({"size": [-1e4, 1, 3, 1e4], "city": "Lyon"}))
    assert found["prediction"].tolist() == [no, no, yes, yes]
    assert_allclose(found["probability"], expit([-1e4 - 2, -1, 1, 1e4 - 2]))


def test_a_squared_loss_on_two_values(loaded):
    new = pd.DataFrame({"size": [-1, 0.4, 0.6, 2], "city": "Lyon"})
    found = stored(loaded(TRAIN.format("a", "b", "a")), [1, 0, 0]).predict(new)
    assert found.to_dict("list") == {"prediction": list("aabb"), "probability": [0, 0.4, 0.6, 1]}
    found = stored(loaded(TRAIN.format(0, 1, 0)), [1, 0, 0]).predict(new)
    assert found.to_dict("list") == {"prediction": [-1, 0.4, 0.6, 2]}


def test_what_training_settled_settles_an_ambiguous_new_file(loaded, write):
    model = stored(loaded("day;x;y\n13/01/1970;0,5;1\n14/01/1970;1;2\n15/01/1970;2;4\n"), [1, 1])
    new = write("day;x\n01/02/1970;1.000\n", "new.csv")
    assert model.predict(new)["prediction"].tolist() == [31 + 1000]
    assert model.predict(new, date_order="mdy", decimal="point")["prediction"].tolist() == [1 + 1]


def test_tables_without_names_match_by_position(loaded, write):
    model = stored(loaded("5,1,2\n6,3,4\n8,5,7\n", target="1"), [10, 1])
    for new in (write("9,1,2\n", "a.csv"), write("1,2\n", "b.csv"), np.array([[1, 2]])):
        assert model.predict(new)["prediction"].tolist() == [12]
    with pytest.raises(UserError, match="4 columns without names"):
        model.predict(np.ones((1, 4)))


def test_names_that_are_numbers_are_found_in_a_new_file(loaded, write):
    model = stored(loaded("400,450,y\n1,2,1\n3,4,2\n5,7,4\n"), [10, 1])
    assert model.predict(write("450,400\n2,1\n", "new.csv"))["prediction"].tolist() == [12]


def test_a_libsvm_file_may_mention_fewer_or_more_columns(loaded, write):
    model = stored(loaded("1 1:1 3:1\n2 2:1\n4 3:2\n", target=None), [1, 10, 100])
    for text, expected in [("0 1:2\n", [2]), ("0 2:1 9:5\n", [10]), ("1:1 3:1\n2:2\n", [101, 20])]:
        assert model.predict(write(text, "new"))["prediction"].tolist() == expected


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_linear_fills_gaps_and_leaves_its_input_alone(loaded, form):
    model = stored(loaded(TRAIN.format(1, 2, 4)), [1, 2, 0], 3)
    X = form(np.array([[1, np.nan, 0], [0, 1, np.nan], [2, 0, 1]]))
    assert_array_equal(model.linear(X), [18, 5, 5])
    assert np.isnan(X[0, 1])


def test_exported_text_is_never_a_formula_and_numbers_stay_numbers(tmp_path):
    cells = ["=1+1", " @x", "-2+3", "-1", "a\r=b", None]
    frame = pd.DataFrame({"=a": cells, "kind": pd.Categorical(["+x"] * 6), "n": -1})
    write_csv(frame, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=a", "kind", "n"]
    assert rows == [[c, "'+x", "-1"] for c in ["'=1+1", "' @x", "'-2+3", "-1", "a\r=b", ""]]
    assert frame["=a"][0] == "=1+1"
    with pytest.raises(UserError, match="Cannot write"):
        write_csv(frame, tmp_path / "absent" / "out.csv")
