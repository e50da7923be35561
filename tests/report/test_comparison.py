import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_score

from pipeline.report import comparison, page
from tests.report.reading import figure_names, page_text

RIDGE = "eta=1/L lambda=0.1"


def test_sweeps_on_the_same_rows_are_ranked(run, tmp_path):
    poor, good = (
        run("eta=1/L lambda=10,100"),
        run("eta=1/L lambda=0.1,1 penalty=l1 objective=total"),
    )
    folder = tmp_path / "comparison"
    path = page.compare([poor, good], folder)
    text = page_text(path)
    assert "B has the best validation loss" in text and "more than one standard error" in text
    assert "not comparable" not in text
    assert figure_names(path) == ["scores", "convergence"]
    winners = pd.read_csv(folder / "tables/winners.csv")
    expected = [record.summary["best"]["val_loss"] for record in (poor, good)]
    assert list(winners["val_loss"]) == pytest.approx(expected)
    settings = pd.read_csv(folder / "tables/settings.csv", index_col="setting")
    assert list(settings.loc["penalty"]) == ["l2", "l1"] and "solver" not in settings.index


@pytest.mark.parametrize(
    ("other", "sentence"),
    [
        ("init=normal", "A and B tie"),
        ("data.scale=minmax", "has the best validation loss"),
        ("data=breast_cancer", "not comparable with those of B: they differ in their data."),
        ("data.seed=1", "they differ in their split (data.seed)."),
        ("data.target=y data=line", "they differ in their data."),
        ("data.drop=[age,s1]", "has the best validation loss"),
        ("data.test_fraction=0.3", "they differ in their split (data.test_fraction)."),
        ("validation=holdout", "they differ in their split (validation)."),
        ("loss=half_squared", "they differ in their loss."),
        ("validation=none", "B has no validation score"),
        ("eta=10", "B has no winner"),
    ],
)
def test_the_verdict_says_whether_scores_compete(run, other, sentence):
    second = f"lambda=0.1 {other}" if other.startswith("eta") else f"{RIDGE} {other}"
    (line,) = comparison.verdict(comparison.entries([run(RIDGE), run(second)]))
    assert sentence in line


def test_a_guide_is_no_setting_and_an_exact_winner_is_drawn_by_its_best_eta(run, tmp_path):
    records = [run(f"solver={solver}") for solver in ("gd", "sgd", "exact")]
    assert "A, B and C tie" in page_text(page.compare(records, tmp_path))
    settings = pd.read_csv(tmp_path / "tables/settings.csv", index_col="setting")
    assert list(settings.loc["solver"]) == ["gd", "sgd", "exact"]
    assert "lambda" not in settings.index
    ends = pd.read_csv(tmp_path / "tables/convergence.csv").groupby("sweep")["epoch"].max()
    gd, sgd = (record.summary["best_eta"]["epochs"] for record in records[:2])
    assert ends.to_dict() == {"A": gd, "B": sgd}


def test_sweeps_without_winners_still_get_a_page(run, tmp_path):
    record = run("eta=10 lambda=1")
    path = page.compare([record, record], tmp_path)
    assert "A has no winner" in page_text(path) and not figure_names(path)


def test_another_target_or_other_rows_are_named_as_the_reason(run):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=["a", "b", "c"])
    first = run(RIDGE, data=table, target="a")
    for reason, rows, target in (("target", table, "b"), ("rows", table[1:], "a")):
        other = run(RIDGE, data=rows, target=target)
        (line,) = comparison.verdict(comparison.entries([first, other]))
        assert line.endswith(f"they differ in their {reason}.")


def test_other_tables_with_the_same_classes_in_the_same_order_do_not_compete(run):
    tables, y = np.random.default_rng(0).normal(size=(2, 60, 3)), np.arange(60) < 30
    first, second, fewer = (run(RIDGE, data=X, y=y) for X in (*tables, tables[0][:, :2]))
    assert "differ in their rows" in comparison.verdict(comparison.entries([first, second]))[0]
    assert "has the best" in comparison.verdict(comparison.entries([first, fewer]))[0]


def test_a_sweep_of_several_seeds_counts_by_their_mean(run):
    record = run("solver=sgd seed=0,1,2 eta=0.05/L lambda=0.1 epochs=20")
    scores = record.trials["score"]
    (entry,) = comparison.entries([record])
    assert entry.score == pytest.approx(scores.mean()) != scores[0]
    assert entry.folds == pytest.approx(np.mean(record.trials["score_folds"].tolist(), axis=0))
    assert comparison.winners([entry])["val_loss"][0] == pytest.approx(scores.mean())


def test_over_several_splits_the_headline_counts_them_all(run, tmp_path):
    keys = "solver=exact data.seed=0,1,2,3 lambda={} validation=holdout"
    records = [run(keys.format(lam)) for lam in (0.001, 0.1)]
    a, b = (each.trials.sort_values("data.seed")["val_loss"].to_numpy() for each in records)
    wins = {"A": (a < b).sum(), "B": (b < a).sum()}
    assert min(wins.values()) > 0, "the splits disagree"
    head, *others = comparison.verdict(comparison.entries(records))
    assert head.startswith("Of 4 splits") and all(f"{k} wins {n}" in head for k, n in wins.items())
    assert f"{a.mean():.0f} for A" in head and f"{b.mean():.0f} for B" in head
    assert "chose data.seed" not in records[0].verdict
    assert len(others) == 4 and "not comparable" not in " ".join(others)


def test_a_metric_is_named_and_keeps_its_sign(run, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(100, 2)), columns=["a", "b"]).assign(fold=[0, 1] * 50)
    y = table["a"].to_numpy() + rng.normal(size=100) > 0
    keys = (
        "solver=exact lambda=0.01,1 metric=roc_auc data.fold=fold data.test_fraction=0 data.drop="
    )
    records = [run(keys + column, data=table, y=y) for column in "ab"]
    folds = PredefinedSplit(table["fold"])
    auc = cross_val_score(LogisticRegression(), table[["a"]], y, cv=folds, scoring="roc_auc").mean()
    text = page_text(page.compare(records, tmp_path))
    assert f"B has the best validation roc_auc: {auc:.4g}," in text
    assert "Higher is better" in text and "-0." not in text


def bowl(w):
    return (w - 1) @ (w - 1) + 3, 2 * (w - 1)


def test_sweeps_of_a_function_are_compared_by_where_and_how_soon_they_end(run, tmp_path):
    records = [run(f"eta={eta}", function=bowl, start=3) for eta in (0.5, 0.25)]
    text = page_text(page.compare(records, tmp_path))
    assert text.count("Its objective ends at 3.") == 2
    assert "With A, η = 0.5 converges in 1 epoch." in text


def climb(eta, epochs, top=1):
    for epoch in range(1, epochs + 1):
        yield {"accuracy": top * epoch / epochs}


def test_sweeps_of_one_loop_are_ranked_by_its_metric(run, tmp_path):
    keys = "eta=0.1 epochs=3 metric=accuracy maximise=true args.top="
    records = [run(f"{keys}{top}", train=climb) for top in (0.5, 0.9)]
    text = page_text(page.compare(records, tmp_path))
    assert "B has the best accuracy: 0.9, against 0.5 for A." in text
