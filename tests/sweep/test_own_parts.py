"""A user's parts give the results of a plain loop or of scikit-learn, or are refused by name."""

import shlex
import uuid

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.linear_model import PoissonRegressor, QuantileRegressor, Ridge
from sklearn.metrics import mean_pinball_loss, r2_score
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from pipeline import api
from pipeline.errors import UserError
from tests.examples import write_examples

X, Y = load_diabetes(return_X_y=True, scaled=False)
ALL_ROWS = "data.test_fraction=0 validation=none zoom=none"
HEADER = """
import numpy as np
from pipeline.core.losses import Loss
from pipeline.core.losses.squared import Squared
from pipeline.core.penalties import Penalty
from pipeline.core.penalties.l1 import L1
from pipeline.core.solvers import Solver
from pipeline.core.solvers.gd import GradientDescent
"""


@pytest.fixture
def example(run, tmp_path, monkeypatch):
    """Runs the command of the docs that holds a word, with further overrides."""
    commands = write_examples(tmp_path)
    monkeypatch.chdir(tmp_path)

    def example(word, more="", **keys):
        (line,) = (line for line in commands if word in line)
        return run(" ".join([*shlex.split(line)[4:], more]), config_dir="conf", **keys)

    return example


@pytest.fixture
def own(run, tmp_path):
    """Runs a sweep with `class Own(base)`, whose body is these lines, as an option of a group."""

    def own(group, base, *lines, keys="eta=1/L lambda=0.1", **more):
        module = f"own_{uuid.uuid4().hex}"
        body = "".join(f"    {line}\n" for line in lines)
        (tmp_path / f"{module}.py").write_text(f"{HEADER}\nclass Own({base}):\n{body}")
        (tmp_path / group).mkdir(exist_ok=True)
        (tmp_path / group / "own.yaml").write_text(f"_target_: {module}.Own")
        return run(f"{group}=own {keys}", config_dir=tmp_path, **more)

    return own


@pytest.mark.parametrize(("objective", "n"), [("average", 1), ("total", 442)])
def test_a_step_of_your_own_runs_as_written_and_is_not_judged_by_2_over_L(own, objective, n):
    results = own(
        "solver",
        "Solver",
        "def step(self, objective, schedule, state, epoch):",
        "    g, kept = objective.gradient(state.weights), state.extra",
        "    m = kept['m'] = 0.9 * kept.get('m', 0) + 0.1 * g",
        "    v = kept['v'] = 0.999 * kept.get('v', 0) + 0.001 * g**2",
        "    m, v = m / (1 - 0.9**epoch), v / (1 - 0.999**epoch)",
        "    state.weights = state.weights - state.eta * m / (np.sqrt(v) + 1e-8)",
        keys=f"eta=0.1,3 lambda=0.1 epochs=500 {ALL_ROWS} objective={objective}",
    )
    A, mask = np.c_[StandardScaler().fit_transform(X), np.ones(442)], np.r_[np.ones(10), 0]
    for trial, eta in enumerate((0.1, 3)):
        (w, m, v), values = np.zeros((3, 11)), []
        for t in range(1, 502):
            values.append(n * np.mean((A @ w - Y) ** 2) + 0.1 * mask @ w**2)
            g = 2 * n * A.T @ (A @ w - Y) / 442 + 0.2 * mask * w
            m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g**2
            w = w - eta * m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
        curve = results.curves[results.curves["trial"] == trial]
        np.testing.assert_allclose(curve["objective_value"], np.take(values, curve["epoch"]))
    assert results.trials["outcome"][0] == "unfinished"
    assert not results.trials["diverged"].any()


@pytest.mark.filterwarnings("error:Numba cannot compile")
def test_a_rule_of_your_own_serves_all_rows_and_compiled_mini_batches(example):
    results = example("solver=rmsprop", f"{ALL_ROWS} solver.batch_size=all,442 epochs=20")
    A, mask = np.c_[StandardScaler().fit_transform(X), np.ones(442)], np.r_[np.ones(10), 0]
    assert len(results.trials) == 16
    for eta, decay, found in results.trials[["eta", "solver.decay", "final_objective"]].to_numpy():
        w, v = np.zeros((2, 11))
        for t in range(20):
            g = 2 * A.T @ (A @ w - Y) / 442 + 0.2 * mask * w
            v = decay * v + (1 - decay) * g**2
            w = w - eta * np.cos(np.pi * t / 40) ** 2 * g / (np.sqrt(v) + 1e-8)
        assert found == pytest.approx(np.mean((A @ w - Y) ** 2) + 0.1 * mask @ w**2)


def test_poisson_predicts_and_scores_on_the_scale_of_the_counts(example, tmp_path):
    np.savetxt(tmp_path / "train.csv", np.c_[X, Y][:300], delimiter=",")
    np.savetxt(tmp_path / "test.csv", np.c_[X, Y][300:], delimiter=",")
    files = "data.path=train.csv data.test_path=test.csv data.target=11"
    results = example("loss=poisson", files, report=True)
    peer = PoissonRegressor(alpha=2 * results.best["lambda"], solver="newton-cholesky", tol=1e-10)
    expected = make_pipeline(StandardScaler(), peer).fit(X[:300], Y[:300]).predict(X[300:])
    np.testing.assert_allclose(results.predict(X[300:])["prediction"], expected, rtol=1e-4)
    assert results.best["test_r2"] == pytest.approx(r2_score(Y[300:], expected), abs=1e-4)
    assert "the logarithm of the predicted" in results.report().read_text()
    with pytest.raises(UserError, match="loss=poisson needs a target of counts"):
        example("loss=poisson", data=X, y=Y - 100)


def test_a_link_that_is_not_stated_is_found_and_a_negative_loss_is_no_obstacle(own, example):
    lines = (
        "def value(s, p, y): return np.exp(p) - y * p",
        "def derivative(s, p, y): return np.exp(p) - y",
    )
    found, stated = (
        own("loss", "Squared", *lines, "curvature = np.inf", keys="solver=exact"),
        example("loss=poisson", "solver=exact"),
    )
    assert found.best["val_loss"] < 0
    assert found.best["test_r2"] == pytest.approx(stated.best["test_r2"], abs=0.01)


def test_a_squared_hinge_gives_the_labels_of_a_linear_svm_and_no_probability(own):
    X, y = load_breast_cancer(return_X_y=True)
    results = own(
        "loss",
        "Loss",
        "classifies, curvature = True, 2.0",
        "def value(s, p, y): return np.maximum(1 - y * p, 0) ** 2",
        "def derivative(s, p, y): return -2 * y * np.maximum(1 - y * p, 0)",
        keys=f"{ALL_ROWS} eta=1/L lambda=0.1 data.intercept=false epochs=50000 tol=1e-9",
        data=X - X.mean(axis=0),
        y=y,
    )
    Z = StandardScaler().fit_transform(X)
    peer = LinearSVC(C=1 / (0.2 * len(y)), fit_intercept=False, tol=1e-10).fit(Z, y)
    np.testing.assert_allclose(results.weights["weight"] * X.std(axis=0), peer.coef_[0], atol=1e-6)
    assert results.predict(X - X.mean(axis=0)).to_dict("list") == {
        "prediction": list(peer.predict(Z))
    }


def test_a_time_series_split_scores_as_scikit_learn_does(example):
    results = example("validation=forward", "tol=1e-10")
    errors = [
        make_pipeline(StandardScaler(), Ridge(0.1 * len(a))).fit(X[a], Y[a]).predict(X[b]) - Y[b]
        for a, b in TimeSeriesSplit(4).split(X)
    ]
    np.testing.assert_allclose(results.best["score_folds"], np.mean(np.square(errors), axis=1))


def test_a_splitter_that_shuffles_is_seeded_and_one_that_cannot_split_says_why(run, tmp_path):
    (tmp_path / "validation").mkdir()
    for name in ("ShuffleSplit", "GroupKFold"):
        (tmp_path / f"validation/{name}.yaml").write_text(
            f"_target_: sklearn.model_selection.{name}"
        )
    original = run("validation=ShuffleSplit eta=1/L lambda=1", config_dir=tmp_path)
    assert api.rerun(original.folder).comparison.identical
    with pytest.raises(UserError, match=r"GroupKFold cannot split.*'groups'"):
        run("validation=GroupKFold", config_dir=tmp_path)


def test_the_examples_of_a_plain_loss_and_of_a_penalty(example):
    assert example("loss=log_cosh").best["outcome"] == "converged"
    trials = example("penalty=berhu").trials.dropna(subset="nonzeros")
    assert set(trials.query("`lambda` > 1.1 * lambda_max")["nonzeros"]) == {0}


def test_a_step_of_ones_own_is_taken_even_in_a_subclass_of_gd(own, run):
    step = "def step(_, J, schedule, s, t): s.weights -= s.eta / 2 * J.gradient(s.weights)"
    halved = own("solver", "GradientDescent", step, keys="eta=0.02 lambda=1 epochs=9")
    np.testing.assert_allclose(halved.curves, run("eta=0.01 lambda=1 epochs=9").curves)


SQUARE = "def value(s, w): return w * w", "def derivative(s, w): return 2 * w"
ABSOLUTE = "def value(s, w): return np.abs(w)", "def subgradient(s, w): return np.sign(w)"
SHIFTED = (
    "def value(s, p, y): return (p - y - 1) ** 2",
    "def derivative(s, p, y): return 2 * (p - y - 1)",
)
HINGE = (
    "classifies = True",
    "def value(s, p, y): return np.maximum(0, 1 - y * p)",
    "def derivative(s, p, y): return -y * (y * p < 1)",
)
PINBALL = (
    "link = 'identity'",
    "def value(s, p, y): return np.maximum(0.9 * (y - p), 0.1 * (p - y))",
    "def derivative(s, p, y): return np.where(y > p, -0.9, 0.1)",
)
PLAIN_STEP = (
    "def step(s, J, schedule, state, t): state.weights -= state.eta * J.gradient(state.weights)"
)


@pytest.mark.parametrize(
    ("group", "base", "lines", "keys", "message"),
    [
        ("penalty", "Penalty", SQUARE, "", "needs `curvature`.*at least 2"),
        ("penalty", "Penalty", ABSOLUTE, "", "needs `kink`"),
        ("penalty", "Penalty", [*ABSOLUTE, "kink = 1"], "", "no proximal map"),
        ("penalty", "L1", ["def prox(s, v, step): return v"], "", "has a `prox` that"),
        ("loss", "Loss", SHIFTED, "", "needs a `link`"),
        ("loss", "Squared", ["link = 'log'"], "", "needs a `link`"),
        ("loss", "Squared", ["curvature = 1"], "", "states `quadratic`"),
        ("loss", "Loss", SHIFTED[:1], "", "its own `derivative`"),
        ("loss", "Loss", HINGE, "data=breast_cancer lambda=0.01", "not smooth.*jumps at p = 1,"),
        ("loss", "Loss", PINBALL, "solver=exact lambda=1", "not smooth"),
        ("loss", "Loss", PINBALL, "loss=own,squared", "not smooth"),
        ("solver", "Solver", ["pass"], "", "its own `step`"),
        ("solver", "Solver", [PLAIN_STEP], "penalty=l1", "ignores the penalty's kink"),
        ("solver", "Solver", [PLAIN_STEP], "schedule=inverse", "ignores the schedule"),
        ("solver", "Solver", [PLAIN_STEP], "schedule=backtracking", "ignores the schedule"),
        ("validation", "object", ["pass"], "", "its own `partition`"),
    ],
)
def test_a_part_that_would_mislead_is_refused(own, tmp_path, group, base, lines, keys, message):
    with pytest.raises(UserError, match=message):
        own(group, base, *lines, keys=keys)
    assert not (tmp_path / "outputs").exists()


@pytest.mark.parametrize("keys", ["eta=10..30:2 epochs=600", "eta=10,30"])
def test_steps_take_a_quantile_loss_to_scikit_learns_optimum(own, keys):
    keys += " lambda=0.001 penalty=l1 data.test_fraction=0 validation=holdout zoom.rounds=1"
    results, Z = own("loss", "Loss", *PINBALL, keys=keys), StandardScaler().fit_transform(X)
    peer = QuantileRegressor(quantile=0.9, alpha=0.001).fit(Z, Y)
    least = mean_pinball_loss(Y, peer.predict(Z), alpha=0.9) + 0.001 * np.abs(peer.coef_).sum()
    assert results.trials["eta"].notna().all() and "solver=exact" not in results.verdict
    assert least <= results.trials["final_objective"].min() < 1.01 * least


def test_solvers_are_not_raced_to_an_optimum_that_is_unknown(own):
    keys = f"solver=gd,subgradient eta=10 lambda=0.001 epochs=300 {ALL_ROWS}"
    assert "it converges" not in own("loss", "Loss", *PINBALL, keys=keys).verdict
    assert "it converges" in own("loss", "Squared", "pass", keys=f"{keys} eta=0.1 tol=0.01").verdict


@pytest.mark.parametrize(
    ("value", "y", "message"),
    [
        ("np.exp(p) - y * p + y * np.log(y)", Y - Y.min(), "are finite, unlike 0"),
        ("np.exp(p) - y * p", Y - Y.min() - 3, "a least value, unlike -3"),
    ],
)
def test_a_target_on_which_a_loss_breaks_down_is_refused(own, value, y, message):
    lines = f"def value(s, p, y): return {value}", "def derivative(s, p, y): return np.exp(p) - y"
    with pytest.raises(UserError, match=message):
        own("loss", "Loss", *lines, data=X, y=y)


def test_a_parts_missing_input_is_not_blamed_on_the_disk(own):
    with pytest.raises(FileNotFoundError, match=r"absent\.npy"):
        own("solver", "Solver", "def step(*_): np.load('absent.npy')")
