"""`data.expand=auto` on real tables, beside no expansion, boosted trees and a grid search."""

import warnings
from functools import partial
from statistics import geometric_mean, median

import numpy as np
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import GridSearchCV, KFold, train_test_split
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    PolynomialFeatures,
    SplineTransformer,
    StandardScaler,
)

from benchmarks import real
from benchmarks.measure import duration, row, table, timed
from pipeline import api

CURVED = {"concrete": ("modeldata", "compressive_strength"), "mlc_churn": ("modeldata", "churn")}
SEARCHED = "concrete", "mlc_churn", "Wage", "Sacramento", "OJ"  # a grid search takes seconds


def splits(name):
    """The training rows and targets, and what gives a fitted model's loss on the others."""
    X, y = real.read(name, real.TABLES | CURVED)
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    for seed in range(real.SPLITS):
        A, unseen, b, truth = train_test_split(X, y, test_size=0.25, random_state=seed)
        yield A, b, partial(_loss, unseen, truth)


def _loss(unseen, truth, model):
    if truth.dtype == bool:
        return log_loss(truth, model.predict_proba(unseen)[:, 1])
    return mean_squared_error(truth, model.predict(unseen))


def ours(X, y, expand):
    kind = api.SweepClassifier if y.dtype == bool else api.SweepRegressor
    return kind(expand=expand).fit(X, y)


def trees(X, y):
    kind = HistGradientBoostingClassifier if y.dtype == bool else HistGradientBoostingRegressor
    labels = {name: X[name].value_counts().index for name in X.select_dtypes("category")}
    commonest = {name: list(own[:255]) for name, own in labels.items() if len(own) > 255}

    def capped(rows):  # the trees take no more labels than that
        return rows.assign(**{n: rows[n].cat.set_categories(own) for n, own in commonest.items()})

    model = kind(early_stopping=True, max_iter=1000, random_state=0)
    return make_pipeline(FunctionTransformer(capped), model).fit(X, y)


def grid_search(X, y):
    """With and without splines and the pairs of twelve columns, at seven penalties."""
    curves = make_pipeline(SimpleImputer(), SplineTransformer(n_knots=6, knots="quantile"))
    splines = make_column_transformer((curves, make_column_selector(dtype_include="number")))
    strongest = real.encoder(dense=True), SelectKBest(f_regression, k=12)
    pairs = make_pipeline(*strongest, PolynomialFeatures(interaction_only=True), StandardScaler())
    features = FeatureUnion([("plain", real.encoder(True)), ("splines", splines), ("pairs", pairs)])
    classes = y.dtype == bool
    model = LogisticRegression(solver="newton-cholesky") if classes else Ridge()
    grid = {
        "features__splines": ["drop", splines],
        "features__pairs": ["drop", pairs],
        "model__alpha": np.logspace(-3, 3, 7),
    }
    return GridSearchCV(
        Pipeline([("features", features), ("model", model)]),
        grid,
        scoring="neg_log_loss" if classes else "neg_mean_squared_error",
        cv=KFold(5, shuffle=True, random_state=0),
        n_jobs=-1,
    ).fit(X, y)


def expansions(names=(*CURVED, *real.TABLES)):
    warnings.simplefilter("ignore")
    table("table", "`none`", "`auto` over `none`", "trees over `none`", "kept in most splits")
    ratios = []
    for name in names:
        losses, kept = [], []
        for X, y, loss in splits(name):
            auto = ours(X, y, "auto")
            losses.append([loss(ours(X, y, "none")), loss(auto), loss(trees(X, y))])
            tried = auto.results_.summary["expansions"][1:]
            kept += [each["expand"][-1] for each in tried if each["outcome"] == "kept"]
        plain, *others = np.mean(losses, axis=0)
        ratios.append(others / plain)
        usual = [kind for kind in dict.fromkeys(kept) if 2 * kept.count(kind) > real.SPLITS]
        row(name, f"{plain:.4g}", *(f"{ratio:.3f}" for ratio in ratios[-1]), ", ".join(usual))
    row("geometric mean", "", *(f"{geometric_mean(each):.3f}" for each in np.transpose(ratios)), "")


def expansion_search(names=SEARCHED):
    warnings.simplefilter("ignore")
    table("table", "our loss over theirs", "`auto`", "`GridSearchCV`", "their time over ours")
    for name in names:
        losses, times = [], []
        for X, y, loss in splits(name):
            fits = timed(partial(ours, X, y, "auto")), timed(partial(grid_search, X, y))
            losses.append([loss(model) for model, _ in fits])
            times.append([seconds for _, seconds in fits])
        mine, theirs = np.mean(losses, axis=0)
        short, long = map(median, zip(*times, strict=True))
        row(name, f"{mine / theirs:.3f}", duration(short), duration(long), f"{long / short:.1f}")
