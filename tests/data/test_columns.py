"""What becomes of each kind of column, and of the target."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from pipeline.errors import UserError


def column(*cells):
    return pd.DataFrame({"x": cells, "y": np.arange(len(cells))}).to_csv(index=False)


def target(*cells):
    return pd.DataFrame({"x": np.arange(len(cells)), "y": cells}).to_csv(index=False)


def test_labels_that_differ_in_case_or_spaces_are_one_level(loaded):
    data = loaded(column("Red", " red ", "blue", "Red", "NA"))
    assert data.encoder.features == ("x=blue", "x=Red", "x=(missing)")
    assert_array_equal(data.train.X.argmax(axis=1), [1, 1, 0, 1, 2])
    assert_array_equal(data.train.X.sum(axis=1), 1)
    assert any("'x' (1 spelling)" in note for note in data.notes)


def test_a_stray_word_is_named_with_its_column_and_row(loaded):
    text = "A title\n" + column("1", "2", "tbd", "4", "4")
    with pytest.raises(UserError, match=r"Column 'x', row 5 .* 'tbd'.*data\.missing"):
        loaded(text)
    assert_array_equal(loaded(text, missing=("TBD",)).train.X[:, 0], [1, 2, np.nan, 4, 4])
    assert loaded(text, text=("x",)).encoder.features == ("x=1", "x=2", "x=4", "x=tbd")


def test_many_numbers_never_become_levels_however_common_the_word(loaded):
    with pytest.raises(UserError, match=r"'low' among numbers \(200 such cells\)"):
        loaded(column(*map(str, range(50)), *["low"] * 200))


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("$1,234.50", 1234.5),
        ("-€5", -5),
        ("7,5 €", 7.5),
        ("(1,200.00)", -1200),
        ("−3.5", -3.5),
        ("12.5%", 0.125),
        ("1'234'567", 1234567),
        ("12,34,567", 1234567),
        ("１２．５", 12.5),
    ],
)
def test_numbers_as_spreadsheets_show_them(loaded, cell, value):
    assert_array_equal(loaded(column("1", cell, "2.5")).train.X[:, 0], [1, value, 2.5])


def test_numbers_with_one_unit_are_numbers_and_a_second_unit_is_named(loaded):
    weights = [f"{i}.5 kg" for i in range(30)]
    assert_array_equal(loaded(column(*weights)).train.X[:, 0], np.arange(30) + 0.5)
    with pytest.raises(UserError, match="'900 g'"):
        loaded(column(*weights, "900 g"))


def test_a_numeric_mark_matches_by_value_in_features_and_target(loaded):
    data = loaded("x;y\n-200,0;1\n1,5;-200\n2,5;3\n-200;4\n1;5\n", missing=("-200",))
    assert_array_equal(data.train.X[:, 0], [np.nan, 2.5, np.nan, 1])
    assert "Left out 1 row with no target." in data.notes
    assert any("2 missing numbers" in note for note in data.notes)


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d-%b-%y", "%B %d, %Y"),
        *("%a, %d %b %Y", "%Y-%m-%dT00:00:00Z", "%Y-%m-%d 02:00+02:00", "%m/%d/%Y 12:00 AM"),
    ],
)
def test_dates_become_days_since_1970(loaded, form):
    dates = [dt.date(2024, 2, 1), dt.date(1999, 12, 31), dt.date(2024, 3, 4)]
    data = loaded(column(*(date.strftime(form) for date in dates)))
    assert_array_equal(data.train.X[:, 0], [(date - dt.date(1970, 1, 1)).days for date in dates])


def test_day_and_month_are_never_guessed(loaded):
    text = column("02/01/1970", "03/01/1970", "01/02/1970")
    with pytest.raises(UserError, match=r"row 2 .*'02/01/1970'.*data\.date_order"):
        loaded(text)
    assert_array_equal(loaded(text, date_order="dmy").train.X[:, 0], [1, 2, 31])
    assert_array_equal(loaded(text, date_order="mdy").train.X[:, 0], [31, 59, 1])
    with pytest.raises(UserError, match="day first in '13/01/1970' and the month first"):
        loaded(column("13/01/1970", "01/14/1970", "01/02/1970"))
    with pytest.raises(UserError, match="'13/01/1970' among dates"):
        loaded(column("13/01/1970", "01/02/1970", "01/03/1970"), date_order="mdy")


@pytest.mark.parametrize("cells", [("18:30", "0:15", "9:00"), ("18.30.00", "00.15.00", "09.00.00")])
def test_clock_times_become_hours(loaded, cells):
    assert_allclose(loaded(column(*cells)).train.X[:, 0], [18.5, 0.25, 9])


def test_indexes_names_and_empty_columns_go_and_constants_stay(loaded):
    text = ",name,none,one,gone,x,x,y\n0,Al,,1,5,2,2,1\n1,Bo,,1,6,3,3,2\n2,Cy,,1,7,5,5,4\n"
    data = loaded(text, drop=("gone",))
    assert data.encoder.features == ("one", "x", "x (2)")
    assert_array_equal(data.train.X, [[1, 2, 2], [1, 3, 3], [1, 5, 5]])
    for name in ("column1", "name", "none", "gone"):
        assert any(note.startswith("Left out") and f"'{name}'" in note for note in data.notes)


def test_feature_names_are_unique_and_leave_the_intercept_its_name(loaded):
    data = loaded("(intercept),a,a=u,y\n1,u,2,1\n2,u,3,2\n3,v,4,4\n")
    assert data.encoder.features == ("(intercept) (2)", "a=u", "a=v", "a=u (2)")


def test_names_that_look_like_code_stay_as_they_are(loaded):
    names = ("<b>x</b>", "${oc.env:HOME}", "$x^$", "=1+1")
    data = loaded(",".join(names) + ",C6H6(GT)\n1,2,3,4,5\n6,7,8,9,1\n", target="C6H6(GT)")
    assert data.encoder.features == names


def test_thousands_of_levels_are_sparse_with_gaps_stored(loaded):
    codes = np.arange(6000) % 2000
    size = np.where(codes == 7, np.nan, codes)
    frame = pd.DataFrame({"shop": [f"s{c:04}" for c in codes], "size": size, "y": codes})
    X = loaded(frame.to_csv(index=False)).train.X
    assert isinstance(X, sparse.csr_array)
    assert (X[:, :2000] != sparse.csr_array((np.ones(6000), (np.arange(6000), codes)))).nnz == 0
    assert_array_equal(X[:, [2000]].toarray().ravel(), size)


def test_many_columns_share_one_note(loaded):
    frame = pd.DataFrame({f"c{j}": ["u", "v", "u"] for j in range(50)} | {"y": [1, 2, 4]})
    (note,) = loaded(frame.to_csv(index=False)).notes
    assert "50 columns" in note and "44 more" in note


@pytest.mark.parametrize(
    ("cells", "classes", "y"),
    [
        (("Yes", "no", " yes", "Yes"), ("no", "Yes"), [1, 0, 1, 1]),
        (("True", "False", "True"), ("False", "True"), [1, 0, 1]),
        (("+1", "-1", "+1"), (-1, 1), [1, -1, 1]),
        ((4, 2, 4), (2, 4), [4, 2, 4]),
        ((4, 2, 3), None, [4, 2, 3]),
        (("$4", "-", "$2.50", "$3"), None, [4, 2.5, 3]),
    ],
)
def test_targets(loaded, cells, classes, y):
    data = loaded(target(*cells))
    assert repr(data.encoder.classes) == repr(classes)
    assert_array_equal(data.train.y, y)


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        (target("a", "b", "c"), {}, "3 labels in 3 training rows: 'a', 'b', 'c'"),
        (target("a", "A", "a"), {}, "one class"),
        (target(3, 3, 3), {}, "only one value"),
        (target("NA", "?"), {}, "missing in every row"),
        (target("2024-01-01", "2024-01-02"), {}, "holds dates"),
        (target(1, np.inf, 3), {}, "'y', row 3 .* infinite"),
        (column(1, 2, -np.inf), {}, "'x', row 4 .* infinite"),
        ("size,price\n1,2\n3,4\n", {"target": "prise"}, "Did you mean 'price'"),
        (column(1, 2), {"target": None}, r"data\.target.*'x', 'y'"),
        (column(1, 2), {"target": "0"}, "from 1 to 2"),
        (column(1, 2), {"drop": ("z",)}, r"data\.drop.*no column 'z'"),
        (column(1, 2), {"drop": ("x",)}, "No column"),
        (column(1, 2), {"decimal": "dot"}, "point, comma"),
        (column(1, 2), {"encoding": "klingon"}, r"data\.encoding"),
        (column(1, 2), {"test_fraction": 1}, r"data\.test_fraction"),
        (column(1, 2), {"seed": -1}, r"data\.seed"),
    ],
)
def test_mistakes_are_named(loaded, text, keys, message):
    with pytest.raises(UserError, match=message):
        loaded(text, **keys)


def test_infinite_cells_can_be_read_as_missing(loaded):
    data = loaded(column(1, np.inf, -np.inf), missing=("inf", "-inf"))
    assert_array_equal(data.train.X[:, 0], [1, np.nan, np.nan])


@pytest.mark.parametrize(
    ("text", "order", "date"),
    [
        ("05-Jan-68", None, dt.date(2068, 1, 5)),
        ("05-Jan-69", None, dt.date(1969, 1, 5)),
        ("05JAN70", None, dt.date(1970, 1, 5)),
        ("Jan 5, 71 00:00", None, dt.date(1971, 1, 5)),
        ("20-Jan-05", None, dt.date(2005, 1, 20)),
        ("20-Jan-05", "ymd", dt.date(2020, 1, 5)),
        ("Jan 2020", None, dt.date(2020, 1, 1)),
    ],
)
def test_a_short_year_beside_a_month_name_is_from_1969_to_2068(loaded, text, order, date):
    data = loaded(f'd,y\n"{text}",1\n2000-01-01,2\n', date_order=order)
    assert data.train.X[0, 0] == (date - dt.date(1970, 1, 1)).days
