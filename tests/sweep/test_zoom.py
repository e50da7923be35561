import numpy as np
import pytest
from sklearn.linear_model import LassoCV, LogisticRegressionCV, RidgeCV
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pipeline.data.splitting.splitters import KFold, Rows


def correlated(n, d, rho, noise, seed=0):
    rng = np.random.default_rng(seed)
    X = np.sqrt(1 - rho) * rng.standard_normal((n, d)) + np.sqrt(rho) * rng.standard_normal((n, 1))
    weights = rng.standard_normal(d) * (np.arange(d) % 2)
    signal = X @ (weights - weights.mean())  # it lies in the weak directions
    return X * np.geomspace(0.01, 100, d), signal / signal.std() + noise * rng.standard_normal(n)


def exact_ridge_scores(X, y, lams):
    total = np.zeros(len(lams))
    for held in KFold(5).partition(Rows(X, y), False, seed=0).blocks:
        rest = np.setdiff1d(np.arange(len(y)), held)
        Z = StandardScaler().fit(X[rest]).transform(X)
        U, s, Vt = np.linalg.svd(Z[rest], full_matrices=False)
        weights = s / (s**2 + len(rest) * lams[:, None]) * (U.T @ y[rest]) @ Vt
        total += ((weights @ Z[held].T + y[rest].mean() - y[held]) ** 2).sum(axis=1)
    return total / len(y)


@pytest.mark.parametrize("first", ["auto", "1e-7..1e-4", "1e2..1e5", "2**-10..2**10"])
@pytest.mark.parametrize("objective", ["average", "total"])
def test_the_zoom_finds_the_lambda_of_a_dense_exact_path(run, first, objective):
    X, y = correlated(80, 30, 0.3, 1.0)
    results = run(f"lambda={first} objective={objective} data.test_fraction=0", data=X, y=y)
    lams = np.geomspace(1e-4, 1e2, 3000)
    scores = exact_ridge_scores(X, y, lams)
    best = results.best
    assert 0.03 < lams[scores.argmin()] < 1
    assert best["val_loss"] == pytest.approx(scores.min(), rel=2e-4)
    assert best["lambda"] / best["scale"] == pytest.approx(lams[scores.argmin()], rel=0.12)
    assert "stopped improving" in results.summary["zoom"]["stop_reason"]
    assert not results.trials.duplicated(["eta", "lambda"]).any()
    assert results.summary["best_1se"]["lambda"] >= best["lambda"]


def test_the_lasso_zooms_down_from_a_range_where_every_weight_is_zero(run):
    X, y = correlated(80, 30, 0.3, 1.0)
    far, near = (run(f"penalty=l1 lambda={first}", data=X, y=y) for first in ("1e3..1e6", "auto"))
    assert far.best["val_loss"] == pytest.approx(near.best["val_loss"], rel=1e-3)


@pytest.mark.parametrize("noise", [0.0, 1e-3])
@pytest.mark.parametrize("penalty", ["l2", "l1"])
def test_the_zoom_stops_where_the_score_flattens_towards_no_penalty(run, noise, penalty):
    X, y = correlated(200, 4, 0.0, noise)
    results = run(f"penalty={penalty}", data=X, y=y)
    assert results.trials.query("kind == 'exact'")["round"].max() < 8
    assert results.best["val_loss"] < 1.3 * noise**2 + 1e-9
    assert ("Likely leak" in results.verdict) == (noise == 0)
    assert noise or "flat as λ → 0" in results.summary["zoom"]["stop_reason"]


def test_a_grid_that_all_diverges_has_no_winner_and_suggests_a_step_that_works(run):
    results = run("eta=10,100,1000 lambda=0.1 epochs=1000")
    assert results.best is None
    assert results.trials["diverged"].all()
    assert results.weights.empty
    suggested = results.verdict.partition(" eta=")[2].split()[0]
    assert run(f"eta={suggested} lambda=0.1").best["outcome"] == "converged"


@pytest.mark.parametrize("keys", ["", "epochs=200", "penalty=l_half epochs=200"])
def test_no_point_runs_twice_and_the_zoom_ends_by_itself(run, keys):
    results = run(keys)
    points = results.trials[["eta", "lambda"]].map(lambda value: f"{value:.6g}")
    assert not points.duplicated().any()
    assert "zoom.rounds" not in results.summary["zoom"]["stop_reason"]


def test_only_ranges_move_and_zoom_none_moves_nothing(run):
    assert set(run("eta=0.01,0.1 lambda=1e-2..1").trials["eta"].dropna()) == {0.01, 0.1}
    assert set(run("eta=1e-3..1 lambda=0.01,1").trials["lambda"]) == {0.01, 1}
    assert len(run("eta=1e-3..1 lambda=1e-2..1 zoom=none").trials) == 12


@pytest.mark.parametrize("rho", [0.5, 0.999])
@pytest.mark.parametrize(
    ("penalty", "peer"),
    [("l2", RidgeCV(np.logspace(-6, 4, 41))), ("l1", LassoCV(eps=1e-6, max_iter=200_000))],
)
def test_defaults_predict_as_well_as_scikit_learn(run, rho, penalty, peer):
    X, y = correlated(5300, 12, rho, 0.3)
    results = run(f"penalty={penalty} data.test_fraction=0", data=X[:300], y=y[:300])
    ours = results.predict(X[300:])["prediction"]
    theirs = make_pipeline(StandardScaler(), peer).fit(X[:300], y[:300]).predict(X[300:])
    assert np.mean((ours - y[300:]) ** 2) < 1.02 * np.mean((theirs - y[300:]) ** 2)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("rho", [0.5, 0.99])
def test_defaults_classify_as_well_as_scikit_learn(run, rho):
    X, y = correlated(5300, 12, rho, 0.6)
    results = run("data.test_fraction=0", data=X[:300], y=y[:300] > 0)
    peer = LogisticRegressionCV(scoring="neg_log_loss", max_iter=5000)
    theirs = make_pipeline(StandardScaler(), peer).fit(X[:300], y[:300] > 0).predict_proba(X[300:])
    ours = results.predict(X[300:])["probability"]
    assert log_loss(y[300:] > 0, ours) < 1.02 * log_loss(y[300:] > 0, theirs)


def test_the_one_standard_error_choice_is_near_the_exact_boundary(run):
    X, y = correlated(400, 10, 0.3, 1.0)
    summary = run("data.test_fraction=0", data=X, y=y).summary
    lams = np.geomspace(1e-3, 1e2, 2000)
    within = (
        exact_ridge_scores(X, y, lams) <= summary["best"]["val_loss"] + summary["best"]["val_se"]
    )
    assert 1 / 1.5 < summary["best_1se"]["lambda"] / lams[within].max() <= 1.01


@pytest.mark.parametrize("folds", [2, 5])
def test_the_one_step_size_of_a_costly_wide_table_is_stable_in_every_fold(run, folds):
    X, y = correlated(60, 25_000, 0.0, 1.0)
    trials = run(
        f"penalty=l1 lambda=0.5*lambda_max validation.folds={folds} zoom=none epochs=60",
        data=X,
        y=y,
    ).trials
    assert trials["diverged_folds"].tolist() == [0]
    assert trials["eta"].item() * trials["L"].item() > 0.9
