"""One tracked trial as a competent user writes it: a NumPy loop, then one `log_batch`."""

import time

import numpy as np
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag
from sklearn.datasets import load_diabetes

EPOCHS = 1000
# About as many points of the curve as etasweep logs.
MARKS = set(np.geomspace(1, EPOCHS, 90).round().astype(int)) | {0}


def split():
    X, y = load_diabetes(return_X_y=True, scaled=False)
    held = np.load("../held_out.npy")
    X = np.c_[(X - X[~held].mean(axis=0)) / X[~held].std(axis=0), np.ones(len(y))]
    return X[~held], y[~held], X[held], y[held]


def tracker():
    client = MlflowClient("sqlite:///mlflow.db")
    known = client.get_experiment_by_name("peer")
    return client, known.experiment_id if known else client.create_experiment("peer")


def run_trial(data, client, experiment, eta, lam):
    X, y, X_val, y_val = data
    w, ridge = np.zeros(X.shape[1]), np.r_[np.full(X.shape[1] - 1, lam), 0]
    now, metrics = int(1000 * time.time()), []
    for epoch in range(EPOCHS + 1):
        error = X @ w - y
        if epoch in MARKS:
            metrics.append(Metric("objective", error @ error / len(y) + ridge @ w**2, now, epoch))
        if epoch < EPOCHS:
            w -= eta * (2 / len(y) * error @ X + 2 * ridge * w)
    loss = float(np.mean((X_val @ w - y_val) ** 2))
    run = client.create_run(experiment).info.run_id
    params = [Param("eta", str(eta)), Param("lambda", str(lam))]
    client.log_batch(
        run, [*metrics, Metric("val_loss", loss, now, 0)], params, [RunTag("role", "trial")]
    )
    client.set_terminated(run)
    with open("losses.csv", "a") as file:  # noqa: PTH123
        print(eta, lam, loss, sep=",", file=file)
