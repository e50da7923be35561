"""Each split's matrix against scikit-learn's imputer and scalers, fitted on that split's rows."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.impute import SimpleImputer
from sklearn.model_selection import ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler

from pipeline.data.splitting.folds import Folds
from pipeline.data.splitting.splitters import Holdout, KFold, NoValidation, Rows, ScikitLearn
from pipeline.errors import UserError

SCALERS = {"standard": StandardScaler, "minmax": MinMaxScaler, "none": FunctionTransformer}


@pytest.mark.parametrize("scale", SCALERS)
@pytest.mark.parametrize("form", [np.array, sparse.csr_array], ids=["dense", "sparse"])
@pytest.mark.parametrize(
    "validation", [KFold(3), Holdout(0.3), ScikitLearn(ShuffleSplit(2))], ids=type
)
@pytest.mark.parametrize("n", [60, 90_000], ids=["written out", "transformed"])
def test_a_split_learns_from_its_own_training_rows(scale, form, validation, n):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, 4)) * [1, 10, 1, 1] * (rng.random((n, 4)) < [1, 1, 0.4, 0.4])
    X[:, 1] += 1e7
    X[rng.random((n, 4)) < [0, 0.2, 0.2, 0]] = np.nan
    rows = Rows(form(X), np.arange(n) % 2)
    folds = Folds(rows.X, rows.y, validation.partition(rows, True, seed=0), scale, intercept=True)
    assert np.array_equal(np.sort(folds.full.train.rows), np.arange(n))
    for split in (folds.full, *folds.splits):
        peer = make_pipeline(SimpleImputer(), SCALERS[scale]()).fit(X[split.train.rows])
        for part in (split.train, *split.held_out):
            expected = np.c_[peer.transform(X[part.rows]), np.ones(len(part.rows))]
            np.testing.assert_allclose(part.design.predict(np.eye(5)).T, expected, atol=1e-6)
            gram = expected.T @ expected
            np.testing.assert_allclose(part.design.gram, gram, rtol=1e-6, atol=1e-6 * n)
        assert not any(np.isin(part.rows, split.train.rows).any() for part in split.held_out)


def test_folds_are_stratified():
    y = (np.arange(100) < 10) * 1.0
    blocks = KFold(5).partition(Rows(y[:, None], y), True, seed=3).blocks
    assert [y[rows].sum() for rows in blocks] == [2] * 5


RNG = np.random.default_rng(0)
Y, OTHER = RNG.standard_normal((2, 200))
PRICES = RNG.uniform(1, 1e5, 200)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array], ids=["dense", "sparse"])
@pytest.mark.parametrize(
    ("column", "constant"),
    [
        pytest.param(np.resize([0.1 + 0.2, 0.3], 200), True, id="last digit"),
        pytest.param((PRICES + 0.1) - PRICES - 0.1, True, id="residue of zero"),
        pytest.param(np.float32(PRICES * 0.1) / np.float32(PRICES), True, id="32 bits"),
        pytest.param(np.resize([0.1, float(np.float32(0.1)), np.nan], 200), True, id="mixed"),
        pytest.param(1e-12 * (Y + OTHER), False, id="picoamperes"),
        pytest.param(1e-12 * np.exp(OTHER), False, id="picofarads"),
        pytest.param(1e9 + OTHER, False, id="large offset"),
        pytest.param(1.7e9 + np.arange(200) % 3, False, id="seconds since 1970"),
    ],
)
def test_a_column_that_varies_only_by_rounding_is_constant(form, column, constant):
    rows = Rows(form(np.c_[column, OTHER].astype(float)), Y)
    folds = Folds(rows.X, Y, NoValidation().partition(rows, False, 0), "standard", True)
    assert list(folds.full.factor == 0) == [constant, False]


def test_too_few_rows_are_refused():
    with pytest.raises(UserError, match=r"Too few training rows \(4\) for validation.folds=5"):
        KFold(5).partition(Rows(np.ones((4, 1)), np.arange(4.0)), False, seed=0)
