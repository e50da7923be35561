"""The split, the fingerprint, and tables given from Python."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from pipeline.data.dataset import load
from pipeline.data.memory import InMemory
from pipeline.data.spec import DataSpec
from pipeline.errors import UserError


def given(table, y=None, **keys):
    return load(DataSpec(source=InMemory(table, y), **keys))


@pytest.mark.parametrize("seed", range(8))
def test_the_split_keeps_order_and_test_rows_change_nothing_in_training(seed):
    rng = np.random.default_rng(seed)
    n = 5 * int(rng.integers(4, 20))
    frame = pd.DataFrame(
        {"row": np.arange(n), "kind": rng.choice(["a", "b"], n), "y": rng.normal(size=n)}
    )
    before = given(frame, target="y", seed=seed)
    train, test = before.train.X[:, 0], before.test.X[:, 0]
    assert len(test) == n // 5 and sorted([*train, *test]) == list(range(n))
    assert (np.diff(train) > 0).all() and (np.diff(test) > 0).all()

    frame.loc[test.astype(int), ["kind", "y"]] = "new", 1e9
    after = given(frame, target="y", seed=seed)
    assert after.encoder == before.encoder
    assert_array_equal(after.train.X, before.train.X)
    assert_array_equal(after.train.y, before.train.y)
    assert_array_equal(after.test.X[:, 1:], 0)
    assert after.fingerprint != before.fingerprint
    assert list(given(frame, target="y", seed=seed + 1).test.X[:, 0]) != list(test)


def test_a_test_file_replaces_the_split_and_counts_in_the_fingerprint(loaded, write):
    train = "x,c,y\n1,u,no\n2,v,yes\n3,u,yes\n"
    data = loaded(train, test_fraction=0.5, test_path=write("y;c;x\nYES;v;1,5\n;u;2\n", "t.csv"))
    assert len(data.train.y) == 3
    assert_array_equal(data.test.X, [[1.5, 0, 1]])
    assert_array_equal(data.test.y, [1])
    other = loaded(train, test_path=write("y,c,x\nyes,v,2.5\n", "t.csv"))
    assert other.fingerprint != data.fingerprint
    with pytest.raises(UserError, match="lacks the target 'y'"):
        loaded(train, test_path=write("c,x\nv,1\n", "t.csv"))
    with pytest.raises(UserError, match=r"row 2 of t\.csv holds 'maybe'"):
        loaded(train, test_path=write("y,c,x\nmaybe,v,1\n", "t.csv"))


@pytest.mark.parametrize(
    "form",
    [
        np.array,
        np.asfortranarray,
        np.float32,
        np.ndarray.tolist,
        pd.DataFrame,
        sparse.csc_matrix,
        sparse.coo_array,
        lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
    ],
)
def test_any_matrix_gives_the_same_rows(form):
    X = np.array([[1, 0, np.nan], [0, 2, 0], [3, 0, 4], [9, 9, 9]])
    data = given(form(X), [1, 2, 4, None], test_fraction=0)
    found = data.train.X
    assert found.dtype == np.float64 and data.test.X.shape == (0, 3)
    if sparse.issparse(found) or sparse.issparse(form(X)):
        assert isinstance(found, sparse.csr_array)
        found = found.toarray()
    assert found.flags.c_contiguous
    assert_array_equal(found, X[:3])
    assert_array_equal(data.train.y, [1, 2, 4])


def test_the_users_data_is_neither_changed_nor_shared():
    X, y = np.array([[1.0, -9], [2, 3], [4, 5]]), np.array([1.0, 2, 4])
    data = given(X, y, missing=("-9",), test_fraction=0)
    assert np.isnan(data.train.X[0, 1]) and X[0, 1] == -9
    data = given(X, y, test_fraction=0)
    assert not np.shares_memory(data.train.X, X) and not np.shares_memory(data.train.y, y)
    assert len({InMemory(X, y), InMemory(X, y)}) == 2


def test_the_column_types_of_pandas():
    frame = pd.DataFrame(
        {
            "count": pd.array([1, None, 3], dtype="Int64"),
            "when": pd.to_datetime(["1970-01-02 12:00", None, "1970-01-04 00:00"], utc=True),
            "span": pd.to_timedelta([1, 2, None], unit="D"),
            "kind": pd.Categorical(["u", "v", "u"], categories=["u", "v", "unused"]),
            "mixed": [1, "2.5", None],
            "ill": [True, False, True],
        }
    )
    data = given(frame, frame["ill"], test_fraction=0)
    assert data.encoder.features == ("count", "when", "span", "kind=u", "kind=v", "mixed")
    nan = np.nan
    assert_array_equal(
        data.train.X, [[1, 1.5, 1, 1, 0, 1], [nan, nan, 2, 0, 1, 2.5], [3, 3, nan, 1, 0, nan]]
    )
    assert repr(data.encoder.classes) == "(False, True)" and data.encoder.target == "ill"


@pytest.mark.parametrize(
    ("table", "y", "message"),
    [
        (np.ones((3, 2)), [1, 2], "one value for each row"),
        (np.ones(3), [1, 2, 3], "reshape"),
        (np.ones((3, 2)), None, r"data\.target"),
        (pd.DataFrame({"a": [[1], [2]]}), [1, 2], "lists"),
        (np.broadcast_to(1.0, (10**9, 10**4)), [1], "too large"),
        (sparse.csr_array([[1, 0], [0, np.inf], [1, 1]]), [1, 2, 3], "'x1', row 2 .* infinite"),
    ],
    ids=["short y", "one axis", "no target", "lists", "huge", "infinite"],
)
def test_mistakes_are_named(table, y, message):
    with pytest.raises(UserError, match=message):
        given(table, y, test_fraction=0)


def test_a_missing_mark_matches_in_a_column_of_float32():
    X = np.float32([[-99.9], [1e9], [0]])
    data = given(X, [1, 2, 4], missing=("-99.9", "999999999", "1e-50", "1e300"), test_fraction=0)
    assert_array_equal(data.train.X[:, 0], [np.nan, 1e9, 0])


@pytest.mark.parametrize("mark", ["-99", -99, [-99]])
def test_a_single_missing_mark_is_not_taken_apart(mark):
    encoder = given(np.eye(3, 1), [1, 2, 4], test_fraction=0).encoder
    X, _, _ = encoder.transform(np.array([[9], [-99]]), missing=mark)
    assert_array_equal(X[:, 0], [9, np.nan])


def test_a_column_that_is_left_out_for_the_name_of_y_is_noted():
    frame = pd.DataFrame({"price": [1, 2, 3, 5], "stock": [3, 1, 2, 2]})
    data = given(frame, frame["price"].shift(-1), test_fraction=0)
    assert data.encoder.features == ("stock",) and "column 'price'" in data.notes[0]


def test_a_feature_that_happens_to_be_called_y_keeps_its_declared_labels():
    frame = pd.DataFrame({"y": pd.Categorical(["NA", "EU", "NA"])})
    assert given(frame, [1, 2, 4], test_fraction=0).encoder.features == ("y=EU", "y=NA")
