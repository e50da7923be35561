"""Each split's matrix against scikit-learn's imputer and scalers, fitted on that split's rows."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler

from pipeline.data.splitting.folds import Folds, Validation
from pipeline.errors import UserError

SCALERS = {"standard": StandardScaler, "minmax": MinMaxScaler, "none": FunctionTransformer}


@pytest.mark.parametrize("scale", SCALERS)
@pytest.mark.parametrize("form", [np.array, sparse.csr_array], ids=["dense", "sparse"])
@pytest.mark.parametrize("validation", [Validation(folds=3), Validation(fraction=0.3)], ids=repr)
@pytest.mark.parametrize("n", [60, 90_000], ids=["written out", "transformed"])
def test_a_split_learns_from_its_own_training_rows(scale, form, validation, n):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, 4)) * [1, 10, 1, 1] * (rng.random((n, 4)) < [1, 1, 0.4, 0.4])
    X[:, 1] += 1e7
    X[rng.random((n, 4)) < [0, 0.2, 0.2, 0]] = np.nan
    groups = validation.partition(np.arange(n) % 2, True, seed=0)
    assert np.array_equal(np.sort(np.concatenate(groups)), np.arange(n))
    folds = Folds(form(X), groups, scale, intercept=True)
    for split in (folds.full, *folds.splits(validation)):
        peer = make_pipeline(SimpleImputer(), SCALERS[scale]()).fit(X[split.train.rows])
        for part in (split.train, *split.held_out):
            expected = np.c_[peer.transform(X[part.rows]), np.ones(len(part.rows))]
            np.testing.assert_allclose(part.design.predict(np.eye(5)).T, expected, atol=1e-6)
            gram = expected.T @ expected
            np.testing.assert_allclose(part.design.gram, gram, rtol=1e-6, atol=1e-6 * n)
        assert not any(np.isin(part.rows, split.train.rows).any() for part in split.held_out)


def test_folds_are_stratified():
    y = (np.arange(100) < 10) * 1.0
    assert [y[rows].sum() for rows in Validation(folds=5).partition(y, True, seed=3)] == [2] * 5


def test_a_column_that_varies_only_by_rounding_is_constant():
    X = np.array([[0.1 + 0.2, 1], [0.3, 2], [0.3, 4]])
    assert Folds(X, [np.arange(3)], "standard", True).full.factor[0] == 0


def test_too_few_rows_are_refused():
    with pytest.raises(UserError, match=r"Too few training rows \(4\) for validation.folds=5"):
        Validation(folds=5).partition(np.arange(4.0), False, seed=0)
