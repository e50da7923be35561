"""The built-in tables and their configs."""

import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from hydra import compose, initialize_config_dir
from hydra.utils import instantiate
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.linear_model import LogisticRegression

from pipeline.data.builtin import BreastCancer, Diabetes, Line, Quadratic, Synthetic
from pipeline.data.dataset import load
from pipeline.data.spec import DataSpec
from pipeline.errors import UserError

CONF = Path(__file__).parents[2] / "conf"


def whole(source, **keys):
    return load(DataSpec(source=source, test_fraction=0, **keys))


def test_the_real_tables_equal_scikit_learns():
    data, theirs = whole(Diabetes()), load_diabetes(scaled=False)
    assert list(data.encoder.features) == theirs.feature_names
    assert_array_equal(data.train.X, theirs.data)
    assert_array_equal(data.train.y, theirs.target)

    data, theirs = whole(BreastCancer()), load_breast_cancer()
    assert list(data.encoder.features) == list(theirs.feature_names)
    assert_array_equal(data.train.X, theirs.data)
    labels = np.array(data.encoder.classes)[data.train.y.astype(int)]
    assert_array_equal(labels, theirs.target_names[theirs.target])


def test_synthetic_data_has_the_stated_truth_correlation_and_noise():
    data = whole(Synthetic(rows=20_000, features=6, informative=2, correlation=0.7, noise=0.5))
    X, y, truth = data.train.X, data.train.y, list(data.truth.values())
    assert np.count_nonzero(truth) == 2
    assert_allclose(np.linalg.lstsq(X, y)[0], truth, atol=0.03)
    assert_allclose(np.cov(X.T)[0], 0.7 ** np.arange(6), atol=0.03)
    assert np.std(y - X @ truth) == pytest.approx(0.5, rel=0.03)


def test_the_truth_of_two_classes_is_the_log_odds():
    data = whole(Synthetic(rows=20_000, features=3, informative=2, noise=2, classification=True))
    fit = LogisticRegression(alpha=1e-6).fit(data.train.X, data.train.y)
    assert_allclose(fit.coef_[0], list(data.truth.values()), atol=0.08)


def test_the_line_and_the_quadratic():
    rows = whole(Line(slope=-3, intercept=2, noise=0)).train
    assert_allclose(np.polyfit(rows.X[:, 0], rows.y, 1), [-3, 2])
    rows, w = whole(Quadratic(a=3, b=5)).train, np.linspace(-2, 2, 5)
    assert_allclose((rows.X[0, 0] * w - rows.y[0]) ** 2, 3 * w**2 + 5 * w + 25 / 12)


@pytest.mark.parametrize(
    "source",
    [
        Synthetic(rows=0),
        Synthetic(rows=2.5),
        Synthetic(correlation=2),
        Line(noise="a"),
        Quadratic(0),
    ],
)
def test_impossible_parameters_are_named(source):
    with pytest.raises(UserError, match=r"data\.source\."):
        whole(source)


def test_a_built_in_refuses_another_target_and_a_path_outranks_it(loaded):
    with pytest.raises(UserError, match=r"data\.path"):
        whole(Diabetes(), target="price")
    assert loaded("x,y\n1,2\n3,5\n", source=Diabetes()).encoder.features == ("x",)


@pytest.mark.parametrize("name", sorted(p.stem for p in (CONF / "data").glob("[!_]*.yaml")))
def test_each_config_has_the_keys_of_the_spec_and_loads(name):
    with initialize_config_dir(str(CONF), version_base=None):
        keys = instantiate(compose(overrides=[f"+data={name}"]).data, _convert_="all")
    assert {*keys, "refit", "labels"} == {field.name for field in fields(DataSpec)}
    assert load(DataSpec(**keys)).origin == name


def test_heavy_libraries_are_imported_only_when_needed():
    script = """
import sys
from pipeline.data import builtin, memory, spec
print(sorted({"pandas", "scipy", "sklearn"} & set(sys.modules)))
from pipeline.data.dataset import load
for source in builtin.Diabetes(), builtin.BreastCancer():
    load(spec.DataSpec(source=source))
print(sorted({"sklearn", "clevercsv", "python_calamine"} & set(sys.modules)))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.split() == ["[]", "[]"]
